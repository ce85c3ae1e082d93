"""The daemon's reports, against each other and against the tools that read them."""

import json
import re
import shutil

import pytest

from clq import Code
from support import wire
from support.wire import Client


@pytest.fixture
def client(start_daemon):
    daemon = start_daemon()
    with Client(daemon.socket) as made:
        yield made


def test_a_job_the_devices_the_trace_and_the_metrics_count_the_same_slices(client):
    job = client.check_served()
    (device,) = client.query("devices")
    assert device["slices"] == job.slices == sum(bucket["count"] for bucket in device["histogram"])
    assert device["flops"] == pytest.approx(2 * 64**3)

    events = [event for event in client.query("trace")["traceEvents"] if event["ph"] == "X"]
    assert [event["args"]["job"] for event in events] == [job.job] * job.slices
    assert {event["cat"] for event in events} == {"upload", "kernel", "download"}
    assert sum(event["dur"] for event in events) / 1000 == pytest.approx(device["busy_ms"])

    metrics = dict(re.findall(r"^clq_(\w+)\S*(?: .*)? (\S+)$", client.text("metrics"), re.M))
    for name in ("slices_total", "slice_budget_ratio_count", "slice_budget_ratio_bucket"):
        assert int(metrics[name]) == job.slices
    assert (metrics["jobs_done_total"], metrics["jobs_running"]) == ("1", "0")


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_accepts_the_metrics(client, sandbox):
    client.check_served()
    sandbox.run("promtool", "check", "metrics", input=client.text("metrics"))


def test_a_label_stays_text(client):
    client.control(wire.PAUSE)
    client.submit_endless(label='é "q" \\ \x1b[2J\n\u202e'.encode() + b"\xff")
    assert client.query("jobs")[0]["label"] == 'é "q" \\ ?[2J?????'


def test_an_unknown_topic_gets_the_list(client):
    answer = client.call(wire.QUERY, b"job\xff" * 100)
    assert answer.code == Code.ENOTFOUND and "jobs, metrics" in answer.message


def test_long_reports_asked_for_at_once_all_come_in_order(client):
    client.control(wire.PAUSE)
    op, _ = client.square(4)
    for _ in range(300):
        client.submit(op)
    tags = [client.send(wire.QUERY, b"jobs") for _ in range(5)]
    last = client.submit(op)
    assert [len(json.loads(client.receive(tag).payload)) for tag in tags] == [300] * 5
    assert last.job == 301
