"""Commands keep to the budget, as timed from outside the daemon.

Wall-clock times on shared cores would measure the neighbours, so the device's clock is simulated.
"""

import numpy as np
import pytest

from support import wait_until
from support.daemon import Daemon
from support.layer import SLOWDOWN, Layer, budget_figures

BUDGET_MS = 8


def on_a_new_device(check, *arguments):
    """Neighbours still spoil a run through the caches, now and then. A fault spoils every one."""
    for attempts_left in (2, 1, 0):
        with Layer() as layer, Daemon(env=layer.simulate_device(), budget_ms=BUDGET_MS) as daemon:
            try:
                check(daemon.connect(), layer, *arguments)
                break
            except Missed:
                if not attempts_left:
                    raise


class Missed(AssertionError):
    """A figure that depends on timing. A wrong result gets no second attempt."""


def expect(condition, figures):
    if not condition:
        raise Missed(figures)


def ones(conn, *shape):
    array = conn.zeros(shape, "f4")
    array[...] = 1
    return array


JOBS = {
    "square": lambda conn: (conn.submit_matmul(*[ones(conn, 2304, 2304)] * 2), 2304),
    "deep": lambda conn: (
        conn.submit_matmul(ones(conn, 500_000, 512).T, ones(conn, 500_000, 8)),
        500_000,
    ),
    "conv": lambda conn: (
        conn.submit_conv(ones(conn, 16, 128, 58, 58), ones(conn, 256, 128, 3, 3)),
        128 * 9,
    ),
    "reduce": lambda conn: (conn.submit_reduce("mean", ones(conn, 64, 256, 56, 56), (0, 2, 3)), 1),
}


def check_first_jobs(conn, layer):
    for name, submit in JOBS.items():
        mark = layer.mark()
        job, value = submit(conn)
        assert (job.wait() == value).all()
        figures = budget_figures(layer.commands(mark), BUDGET_MS)
        assert job.info().slices <= figures["commands"]
        if name in ("square", "conv"):
            expect(figures["median_compute"] >= 0.4, (name, figures))
    figures = budget_figures(layer.commands(), BUDGET_MS)
    expect(figures["within"] >= 0.99 and figures["longest"] <= 5, figures)


def check_speed_cliff(conn, layer):
    job, value = JOBS["square"](conn)

    def multiplies():
        commands = layer.commands()
        return commands[commands["name"] == b"multiply"]["device_ns"] / (BUDGET_MS * 1e6)

    wait_until(lambda: job.progress() > 0.3)
    before = len(multiplies())
    layer.add("clock", value=4 * SLOWDOWN)
    wait_until(lambda: len(multiplies()) > before + 40)
    after = multiplies()[before:]
    cliff = np.argmax(after > 1)
    expect(after[cliff] > 1 and after[cliff + 1] <= 1 and np.mean(after > 1) < 0.1, after)
    assert job.info().over_budget >= 1


def check_false_timestamps(conn, layer, scale):
    layer.add("timestamps", value=scale)
    job, value = JOBS["square"](conn)
    assert (job.wait() == value).all()
    figures = budget_figures(layer.commands(), BUDGET_MS)
    expect(figures["within"] >= 0.97 and figures["longest"] <= 5, figures)
    expect(figures["median_compute"] >= 0.1, figures)


def test_a_new_device_keeps_the_budget_from_its_first_command():
    on_a_new_device(check_first_jobs)


def test_the_slice_after_a_speed_cliff_is_back_inside_the_budget():
    on_a_new_device(check_speed_cliff)


@pytest.mark.parametrize("scale", [0, 0.001, -1, 1000])
def test_false_timestamps_neither_break_the_budget_nor_shrink_the_slices(scale):
    on_a_new_device(check_false_timestamps, scale)
