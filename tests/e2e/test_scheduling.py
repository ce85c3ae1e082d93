"""The scheduler's effect on real jobs. Its arithmetic is tested on a simulated clock."""

import time

import pytest

from clq import Code
from support import cases, wait_until, wire
from support.cases import seeded
from support.wire import Client

LABELS = "[device slow]\nmatch = basic\n[device fast]\nmatch = pthread\n"


def test_a_short_job_passes_long_ones_on_the_same_connection(daemon):
    with Client(daemon.socket) as client:
        op, _ = client.square(512)
        jobs = [client.submit(op, repeat=10**9) for _ in range(50)]
        client.wait(jobs[0], wire.RUNNING)
        client.check_served()
        states = {job["job"]: job["state"] for job in client.query("jobs")}
        assert (states[jobs[0].job], states[jobs[-1].job]) == ("running", "queued")


def test_thousands_of_queued_jobs_all_end(start_daemon):
    with Client(start_daemon().socket) as client:
        client.control(wire.PAUSE)
        op, product = client.square(8)
        jobs = [client.submit(op) for _ in range(3000)]
        assert len(client.query("jobs")) == len(jobs)
        client.control(wire.RESUME)
        assert all(client.wait(job).state == wire.DONE for job in jobs)
        assert (product == 8).all()


def test_no_job_starves_when_memory_is_short(start_daemon):
    with Client(start_daemon(memory_limit_mb=1, budget_ms=4).socket) as client:
        for _ in range(4):
            client.submit_endless(priority=1)
        op, product = client.square(300)
        assert client.wait(client.submit(op, priority=-1)).state == wire.DONE
        assert (product == 300).all()
        wait_until(lambda: all(job["progress"] > 0 for job in client.query("jobs")), interval=0.1)


def test_long_operations_give_up_memory_between_panels(start_daemon):
    conn = start_daemon(memory_limit_mb=1, budget_ms=4).connect()
    case = cases.conv(seeded("way"), "f32", (1, 1, 500, 600), (1, 1, 3, 3), pad=1, steps=4)
    alone = case.submit(conn).wait().tobytes()
    endless = [conn.submit_conv(*case.inputs, pad=1, steps=10**9) for _ in range(3)]
    wait_until(lambda: all(job.progress() > 0 for job in endless), timeout=30)
    assert case.submit(conn).wait(60).tobytes() == alone


def test_a_cancelled_job_touches_its_output_no_more(daemon):
    with Client(daemon.socket) as client:
        op, product = client.square(64)
        job = client.wait(client.submit(op, repeat=10**9), wire.RUNNING)
        assert client.cancel(job.job).kind == wire.OK
        assert client.wait(job).code == Code.ECANCELLED
        product[...] = -1
        client.check_served()
        assert (product == -1).all()
        assert client.cancel(job.job).code == Code.ENOTFOUND


def test_pause_frees_the_device_and_resume_carries_on(start_daemon, layer):
    daemon = start_daemon(env=layer.env, budget_ms=4)
    with Client(daemon.socket) as client:
        client.wait(client.submit_endless(), wire.RUNNING)
        daemon.clq("pause")
        paused_at = time.monotonic_ns()
        op, product = client.square(512)
        waiting = client.submit(op)
        time.sleep(0.5)
        assert (layer.commands()["start_ns"] > paused_at).sum() <= 2
        assert [job["state"] for job in client.query("jobs")] == ["running", "queued"]
        daemon.clq("resume")
        assert client.wait(waiting).state == wire.DONE and (product == 512).all()


def test_duty_leaves_the_device_idle(start_daemon, layer):
    daemon = start_daemon(env=layer.env, budget_ms=4, duty_percent=20)
    with Client(daemon.socket) as client:
        client.wait(client.submit_endless(), wire.RUNNING)
        since, start = layer.mark(), time.monotonic_ns()
        wait_until(lambda: layer.commands(since)["device_ns"].sum() > 0.5e9, interval=0.2)
        # A busy host can only make it less.
        assert layer.commands(since)["device_ns"].sum() / (time.monotonic_ns() - start) < 0.25


def test_a_high_priority_job_gets_more_time_than_a_low_one(start_daemon):
    with Client(start_daemon(budget_ms=4).socket) as client:
        client.check_served()
        for job in [client.submit_endless(priority=priority) for priority in (-1, 1)]:
            client.wait(job, wire.RUNNING)

        def used_ms():
            return [job["device_ms"] for job in client.query("jobs")]

        before = used_ms()
        wait_until(lambda: sum(used_ms()) > sum(before) + 1500, interval=0.2)
        low, high = (now - then for now, then in zip(used_ms(), before))
        assert high > 4 * low


@pytest.fixture
def two_devices(start_daemon):
    daemon = start_daemon(LABELS, env={"POCL_DEVICES": "basic pthread"})
    with Client(daemon.socket) as client:
        yield daemon, client, {device["label"]: device["index"] for device in daemon.devices()}


def test_a_job_goes_to_the_device_it_names_or_else_to_the_less_busy(two_devices):
    _, client, index = two_devices
    client.control(wire.PAUSE)
    for name in ("slow", "SLOW", "basic", str(index["slow"])):
        client.submit_endless(device=name.encode())
    assert {job["device_index"] for job in client.query("jobs")} == {index["slow"]}
    for _ in range(40):
        client.submit_endless()
    placed = [job["device_index"] for job in client.query("jobs")[4:]]
    assert placed[0] == index["fast"] and index["slow"] in placed
    for name in (b"gpu", b"2"):
        assert client.submit_endless(device=name).code == Code.ENOTFOUND


def test_jobs_leave_a_device_that_is_disabled_unless_they_named_it(two_devices):
    daemon, client, index = two_devices
    daemon.configure("[device slow]\nmatch = basic\nenabled = no")
    daemon.clq("reload")
    client.wait(client.submit_endless(), wire.RUNNING)
    named = client.submit_endless(device=b"pthread")
    daemon.configure(LABELS + "enabled = no")
    daemon.clq("reload")
    assert "disabled by" in client.wait(named).message
    assert [job["device_index"] for job in client.query("jobs")] == [index["slow"]]
    off = client.query("devices")[index["fast"]]
    assert (off["state"], off["worker_pid"], off["resets"]) == ("disabled", None, 0)
