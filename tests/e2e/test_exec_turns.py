"""A program under `clq exec` is a job that takes turns."""

import contextlib
import json
import signal
import struct
import subprocess

import numpy as np
import pytest

from support import CLQ, wait_until, wire
from support.unchanged import UNCHANGED

ATTACH, TURN_REPORT, TURN, YIELD = 16, 17, 80, 81
ANOTHER = 2
TAG = 2  # of the request after the hello


@contextlib.contextmanager
def running(daemon, scenario, *options):
    command = [CLQ, "exec", *options, "--", *UNCHANGED, scenario]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=daemon.env, cwd=daemon.dir, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def say(process):
    """Sends a line, and gives the answer."""
    print(file=process.stdin, flush=True)
    return process.stdout.readline().strip()


def attached(daemon, *, name=None, priority=0, label=b""):
    """A client that plays the layer."""
    name = daemon.devices()[0]["name"].encode() if name is None else name
    client = wire.Client(daemon.socket)
    client.send(ATTACH, struct.pack("QiI16s128s128s", 0, priority, 0, b"", name, label))
    return client


def awaited(client, kind):
    while (answer := client.receive(TAG)).kind != kind:
        assert answer.kind == wire.STATUS, answer
    return answer


def report(client, wish, *durations_ns):
    slices = b"".join(struct.pack("QQB23s", 0, ns, 0, b"\x1bname") for ns in durations_ns)
    client.socket.sendall(wire.frame(TURN_REPORT, struct.pack("II", 8, wish) + slices, TAG))


def test_it_is_listed_and_outlives_the_daemon_and_can_be_cancelled(start_daemon):
    daemon = start_daemon(budget_ms=2)
    with running(daemon, "until_told", "--label", "mine", "--priority", "low") as process:
        (job,) = wait_until(lambda: [job for job in daemon.clq_json("jobs") if job["slices"]])
        assert (job["op"], job["label"], job["priority"]) == ("exec", "mine", "low")
        assert (job["state"], job["budget_ms"]) == ("running", 2)
        assert "mine" in daemon.clq("top").stdout

        daemon.kill()
        while "clqd is gone; slicing at 2 ms" not in (line := process.stderr.readline()):
            assert line
        daemon.start()
        (job,) = wait_until(lambda: [job for job in daemon.clq_json("jobs") if job["slices"]])
        daemon.clq("cancel", job["job"])
        assert process.wait() == -signal.SIGTERM
        assert "was cancelled" in process.stderr.read()


def test_a_pause_holds_even_short_launches_and_they_count_as_their_sum(start_daemon):
    daemon = start_daemon(budget_ms=4)
    with running(daemon, "short_launches") as process:
        assert process.stdout.readline() == "known\n"
        daemon.clq("pause")
        # The layer has heard of the pause once it has given the turn back, with its last slices.
        wait_until(lambda: daemon.clq_json("jobs")[0]["slices"])
        assert say(process) == "queued"
        assert daemon.clq_json("jobs")[0]["state"] == "paused"
        assert say(process) == "0"
        daemon.clq("resume")
        assert process.stdout.readline().startswith('["short_launches"')
        assert process.wait() == 0
    # A batch is traced as one slice. The 300 launches take several budgets, so they need several.
    events = json.loads(daemon.clq("trace").stdout)["traceEvents"]
    assert sum(event["ph"] == "X" for event in events) > 8


def test_a_pause_holds_a_new_launch_that_was_waiting_for_an_earlier_command(start_daemon):
    daemon = start_daemon(budget_ms=4)
    with running(daemon, "behind_a_barrier") as process:
        assert process.stdout.readline() == "queued\n"
        daemon.clq("pause")
        assert say(process) == "False"
        daemon.clq("resume")
        assert process.wait() == 0


def test_a_program_that_keeps_the_turn_loses_it(start_daemon):
    daemon = start_daemon()
    with attached(daemon) as silent:
        assert struct.unpack("QQ", awaited(silent, TURN).payload)[1] == 0
        assert daemon.connect().reduce("sum", np.ones(5)) == 5
        awaited(silent, YIELD)
        report(silent, ANOTHER)
        awaited(silent, TURN)
    wait_until(lambda: not daemon.clq_json("jobs"))


def test_any_number_of_programs_get_turns(daemon):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(attached(daemon)) for _ in range(6)]
        for _ in range(2):
            for client in clients:
                while client.receive(TAG).kind != TURN:
                    pass
                report(client, ANOTHER, 1000)


def test_a_false_time_does_not_make_the_others_rest(start_daemon):
    daemon = start_daemon(duty_percent=50)
    with attached(daemon) as liar:
        assert struct.unpack("QQ", awaited(liar, TURN).payload)[1] > 0
        report(liar, ANOTHER, *[2**63] * 200)
        awaited(liar, TURN)
        assert daemon.clq_json("jobs")[0]["slices"] == 200
        assert "\\u001" not in daemon.clq("trace").stdout


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": b"no such card"}, "does not have the device no such card"),
        ({"priority": 2}, "priority must be"),
        ({"label": b"x" * 128}, "not terminated"),
    ],
)
def test_a_bad_attachment_is_refused(daemon, fields, message):
    with attached(daemon, **fields) as client:
        assert message in awaited(client, wire.ERROR).message


@pytest.mark.parametrize("payload", [b"", struct.pack("II", 8, 3), struct.pack("III", 8, 0, 0)])
def test_a_malformed_report_ends_the_connection(daemon, payload):
    with wire.Client(daemon.socket) as client:
        client.send(TURN_REPORT, payload)
        assert "malformed" in awaited(client, wire.ERROR).message
