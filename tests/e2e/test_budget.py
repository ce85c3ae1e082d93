"""Commands keep to the budget, as timed from outside the daemon.

Wall-clock times on shared cores would measure the neighbours. So the device is PoCL's `basic`,
which computes in the calling thread, and the layer charges each command that thread's CPU time.
"""

import numpy as np
import pytest

from support import wait_until
from support.layer import budget_figures

BUDGET_MS = 8


@pytest.fixture
def conn(start_daemon, layer):
    layer.add("clock", value=1)
    return start_daemon(env={**layer.env, "POCL_DEVICES": "basic"}, budget_ms=BUDGET_MS).connect()


def ones(conn, *shape):
    array = conn.zeros(shape, "f4")
    array[...] = 1
    return array


JOBS = {
    "square": lambda conn: (conn.submit_matmul(*[ones(conn, 3072, 3072)] * 2), 3072),
    "deep": lambda conn: (
        conn.submit_matmul(ones(conn, 500_000, 512).T, ones(conn, 500_000, 8)),
        500_000,
    ),
    "conv": lambda conn: (
        conn.submit_conv(ones(conn, 32, 128, 58, 58), ones(conn, 256, 128, 3, 3)),
        128 * 9,
    ),
    "reduce": lambda conn: (conn.submit_reduce("mean", ones(conn, 64, 256, 56, 56), (0, 2, 3)), 1),
}


def test_a_new_device_keeps_the_budget_from_its_first_command(conn, layer):
    for name, submit in JOBS.items():
        mark = layer.mark()
        job, value = submit(conn)
        assert (job.wait() == value).all()
        figures = budget_figures(layer.commands(mark), BUDGET_MS)
        print(name, figures)
        assert job.info().slices <= figures["commands"]
        if name in ("square", "conv"):
            assert figures["median_compute"] >= 0.4, name
    figures = budget_figures(layer.commands(), BUDGET_MS)
    assert figures["within"] >= 0.99 and figures["longest"] <= 5, figures


def test_the_slice_after_a_speed_cliff_is_back_inside_the_budget(conn, layer):
    job, value = JOBS["square"](conn)

    def multiplies():
        commands = layer.commands()
        return commands[commands["name"] == b"multiply"]["device_ns"] / (BUDGET_MS * 1e6)

    wait_until(lambda: job.progress() > 0.3)
    before = len(multiplies())
    layer.add("clock", value=4)
    wait_until(lambda: len(multiplies()) > before + 40)
    after = multiplies()[before:]
    cliff = np.argmax(after > 1)
    assert after[cliff] > 1 and after[cliff + 1] <= 1 and np.mean(after > 1) < 0.1, after
    assert job.info().over_budget >= 1


@pytest.mark.parametrize("scale", [0, 0.001, -1, 1000])
def test_false_timestamps_neither_break_the_budget_nor_shrink_the_slices(conn, layer, scale):
    layer.add("timestamps", value=scale)
    job, value = JOBS["square"](conn)
    assert (job.wait() == value).all()
    figures = budget_figures(layer.commands(), BUDGET_MS)
    assert figures["within"] >= 0.97 and figures["longest"] <= 5, figures
    assert figures["median_compute"] >= 0.1, figures
