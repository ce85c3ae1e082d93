"""What may be on the device at once, as seen from outside the daemon, and faults in its midst."""

import numpy as np
import pytest

import clq
from support import cases, systems, wait_until, wire
from support.cases import seeded
from support.layer import budget_figures, main_kernel

BUDGET_MS = 8
STEPS = 301
TALL = cases.gemm(seeded("tall"), "f32", 2048, 600, 260, beta=0.5)


@pytest.fixture
def start(start_daemon, layer):
    def started(unit_us=10, budget_ms=BUDGET_MS, **settings):
        env = layer.simulate_clock(unit_us)
        return start_daemon(env=env, budget_ms=budget_ms, watchdog_ms=2000, **settings).connect()

    return started


def rotate(conn, order=7):
    """A chain of tiny products. Checks its result, and gives its job's figures."""
    shift = conn.array(np.roll(np.eye(order, dtype="f4"), 1, axis=0))
    x, chain = conn.array(np.arange(order), "f4"), conn.chain()
    chain.matmul(shift, chain.matmul(shift, x, intermediate=True), out=x)
    job = chain.submit(STEPS + 1)
    assert np.array_equal(job.wait(), np.roll(np.arange(order), 2 * STEPS + 2))
    return job.info()


def warm_rotation(conn, layer):
    rotate(conn)
    mark = layer.mark()
    return rotate(conn), layer.commands(mark)


def test_tiny_kernels_are_queued_and_timed_together(start, layer):
    info, commands = warm_rotation(start(), layer)
    kernels = commands[commands["kind"] == b"kernel"]
    assert len(kernels) == 2 * STEPS + 2
    assert kernels["behind"].max() >= 32 and info.slices < len(kernels) / 10
    # A group's time ends with the read that follows it.
    assert kernels["device_ns"].sum() <= info.kernel_ns <= commands["device_ns"].sum()


def test_tiny_kernels_keep_to_the_budget_together(start, layer):
    info, commands = warm_rotation(start(40, budget_ms=1), layer)
    assert 0.4 <= budget_figures(commands, 1)["longest"] <= 1 and info.over_budget == 0


def test_short_kernels_go_together_and_a_watchdog_on_their_sum_never_fires(start, layer):
    layer.add("watchdog", value=BUDGET_MS)
    info, commands = warm_rotation(start(300), layer)
    assert np.median(main_kernel(commands)["behind"]) >= 3
    assert info.slices < STEPS, "most of them were timed one by one"
    assert (info.retries, layer.shared.resets) == (0, 0)


def test_kernels_whose_rate_is_from_other_shapes_bear_a_slowdown_together(start, layer):
    conn = start(300)
    rotate(conn, 7)
    layer.add("rate", "kernel *", 3.5 * 300_000)
    mark = layer.mark()
    rotate(conn, 6)
    assert 0.5 < budget_figures(layer.commands(mark), BUDGET_MS)["longest"] <= 1


def test_a_short_kernel_that_turns_slow_among_others_overruns_in_one_job_only(start_daemon, layer):
    """An inverse has so many classes that most of its kernels go untimed."""
    layer.simulate_clock(2)  # PoCL's usual device has the kernels cached
    conn = start_daemon(env=layer.env, budget_ms=BUDGET_MS, rung="cpu", spin_ms="off").connect()
    a = systems.noise(seeded(), "c8", 200, 200)
    for _ in range(3):
        conn.inv(a)
    layer.add("rate", "kernel factor", 250_000)
    conn.inv(a)
    mark = layer.mark()
    for _ in range(3):
        conn.inv(a)
    assert 0.4 < budget_figures(layer.commands(mark), BUDGET_MS)["longest"] <= 1


def test_long_kernels_are_never_queued(start, layer):
    ones = np.ones((640, 640), "f4")
    assert (start(250, rung="gpu").matmul(ones, ones) == 640).all()
    kernels = main_kernel(layer.commands())
    long = kernels[kernels["device_ns"] > BUDGET_MS * 0.5e6]
    assert len(long) > 5 and not long["behind"].any()


@pytest.mark.parametrize("fault", ["unfinished", "dead"])
def test_a_fault_in_a_kernel_that_is_not_waited_for_is_noticed(start, layer, fault):
    conn = start()
    rotate(conn)
    rule = layer.add(fault, "kernel *", skip=STEPS, count=1)
    assert rotate(conn).retries == 1 and rule.fired


@pytest.mark.parametrize("subject, skip", [("kernel *", STEPS), ("read", 0)])
def test_memory_that_runs_out_behind_queued_kernels_costs_only_work(start, layer, subject, skip):
    conn = start()
    rotate(conn)
    rule = layer.add("capacity", subject, 0, skip=skip, count=1)
    assert rotate(conn).retries == 0 and rule.fired


class Tall:
    """A product that is cut into panels only so that they overlap."""

    def __init__(self, conn):
        self.conn, self.inputs = conn, [conn.array(x) for x in TALL.inputs]
        whole = conn.zeros(TALL.inputs[2].shape, "f4")
        conn.keep(whole)
        TALL.check(TALL.submit(conn, self.inputs, out=whole).wait())
        self.expected = whole.tobytes()

    def run(self):
        job = TALL.submit(self.conn, self.inputs, out=self.conn.zeros((2048, 600), "f4"))
        assert job.wait().tobytes() == self.expected
        return job.info()


def large(commands, kind):
    return commands[(commands["kind"] == kind) & (commands["size"] > 4096)]


def test_transfers_overlap_kernels_and_move_each_byte_once(start, layer):
    tall = Tall(start(rung="gpu"))
    tall.run()
    mark = layer.mark()
    info, commands = tall.run(), layer.commands(mark)
    assert large(commands, b"read")["behind"].any() and large(commands, b"write")["behind"].any()
    assert info.uploaded_bytes == sum(x.nbytes for x in TALL.inputs)
    assert info.downloaded_bytes == len(tall.expected)


@pytest.mark.parametrize(
    "fault, subject, share",
    [("dead", "read", 0.3), ("dead", "write", 0.7), ("unfinished", "kernel multiply", 0.6)],
)
def test_same_bits_after_a_fault_among_overlapping_transfers(start, layer, fault, subject, share):
    tall = Tall(start(rung="gpu"))
    counter = layer.add("timestamps", subject, 1)
    tall.run()
    rule = layer.add(fault, subject, skip=int(counter.fired * share), count=1)
    assert tall.run().retries == 1 and rule.fired


def test_a_kernel_that_never_ran_sends_nothing_to_the_host_beside_the_next(start, layer):
    layer.add("dirty", "", 0x47)
    tall = Tall(start(rung="gpu"))
    out = tall.conn.zeros((2048, 600), "f4")
    layer.add("unfinished", "kernel multiply")
    with pytest.raises(clq.Error):
        TALL.submit(tall.conn, tall.inputs, out=out).wait()
    assert not out.any()


def test_overlapping_transfers_give_their_memory_up_to_a_short_job(start_daemon, layer):
    """Panels of 4096 rows take 25 MiB and 4096 steps of a tile, and their transfers 16 MiB."""
    env = layer.simulate_clock(100)
    daemon = start_daemon(env=env, budget_ms=BUDGET_MS, rung="gpu", memory_limit_mb=42)
    conn = daemon.connect()
    a, b, x = (conn.array(np.ones(shape, "f4")) for shape in [(32768, 512), (512, 512), 500_000])
    conn.reduce("sum", x)
    mark = layer.mark()
    job = conn.submit_matmul(a, b)

    def panels_done():
        """Before the short job's first kernel."""
        commands = layer.commands(mark)
        before = np.cumsum(commands["name"] == b"reduce_rows") == 0
        return commands["units"][before & (commands["name"] == b"multiply")].sum() / 4096

    def pause_early_in_a_later_panel():
        client.control(wire.PAUSE)
        done = panels_done()
        if done > 1 and 0.05 < done % 1 < 0.6:
            return done
        client.control(wire.RESUME)
        return None

    with wire.Client(daemon.socket) as client:
        paused = wait_until(pause_early_in_a_later_panel)
        short = conn.submit_reduce("sum", x)
        wait_until(lambda: len(conn.jobs()) == 2)
        client.control(wire.RESUME)
    assert short.wait() == x.size
    assert any(each["variant"].startswith("64x128") for each in daemon.devices()[0]["kernels"])
    assert panels_done() < np.ceil(paused), "it waited for the panel to end"
    job.cancel()
