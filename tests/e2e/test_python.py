"""The Python package's own promises: shared arrays, lifetimes, jobs and errors."""

import collections
import ctypes
import gc
import inspect
import os
import pickle
import re
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import clq
from support import ROOT, wait_until

X = np.ones((1, 1, 4, 4), "f4")
MASKED = np.ma.array([1.0, 2, 99], mask=[0, 0, 1])
ENDLESS = {"x": X, "w": X, "pad": "same", "steps": 2**31 - 1}


def test_views_of_a_shared_array_are_not_copied(conn):
    memory = conn.array(np.arange(24, dtype="c8").reshape(4, 6), order="F")
    views = [memory[1:, ::-2].T, memory.imag, np.broadcast_to(memory[2], (3, 6))]
    views.append(np.lib.stride_tricks.sliding_window_view(memory[:, 1], 2))
    for view in views:
        assert clq._tensor.describe("x", view, conn._handle).buffer
        assert np.array_equal(conn.reduce("sum", view, 0), view.sum(0))


def test_lists_foreign_byte_orders_and_unaligned_fields_are_converted(conn):
    records = np.ones(5, [("tag", "u1"), ("value", "f4")])
    for x in ([1.0] * 5, np.ones(5, ">f4"), records["value"]):
        assert conn.reduce("sum", x) == 5


def test_the_structs_are_those_that_a_compiler_makes_of_the_header(sandbox):
    structs = {name: kind for name, kind in vars(clq._header.C).items() if name.islower()}
    assert "run_desc" in structs
    checks = ["#include <clq.h>"]
    for name, kind in structs.items():
        facts = [f"sizeof(struct clq_{name}) == {ctypes.sizeof(kind)}"]
        for field, _ in kind._fields_:
            facts.append(f"offsetof(struct clq_{name}, {field}) == {getattr(kind, field).offset}")
        checks += [f'_Static_assert({fact}, "");' for fact in facts]
    sandbox.run(
        "cc", "-fsyntax-only", f"-I{ROOT}/client/include", "-xc", "-", input="\n".join(checks)
    )


@pytest.mark.parametrize(
    "left, right, wanted",
    [
        ("f4", "f8", "f8"),
        ("f2", "f4", "f4"),
        ("f8", "c8", "c16"),
        ("i2", ">f4", "f4"),
        ("i4", "f4", "f8"),
        ("?", "u1", "f8"),
        ("i8", "g", "f8"),
    ],
)
def test_operands_are_promoted_to_one_dtype(conn, left, right, wanted):
    a, b = np.array([[1, 0], [1, 1]], left), np.array([[3, 100], [5, 200]], right)
    product = conn.matmul(a, b)
    assert product.dtype == wanted and product.tolist() == [[3, 100], [8, 300]]


def test_a_bias_and_a_complex_factor_promote_too(conn):
    layer = conn.conv(X.astype("f2"), X.astype("f2"), np.array([2**-12], "f4"))
    assert layer.dtype == "f4" and layer.item() == 16 + 2**-12
    assert conn.matmul(np.ones(3), np.ones(3), alpha=2j) == 6j


def test_conversions_that_lose_nothing_are_made(conn):
    assert conn.reduce("argmax", np.array([2**53, 2**62 + 2**10, -(2**63)])) == 1
    assert conn.reduce("sum", np.ma.array([1, 2, 99], mask=False)) == 102
    assert conn.reduce("max", [0.5, 2**60, np.inf]) == np.inf
    if np.finfo("g").eps < np.finfo("f8").eps:
        with pytest.raises(clq.Error, match="too many digits"):
            conn.reduce("sum", np.ones(2, "g") / 3)
    huge = np.broadcast_to(np.arange(3), (10**12, 3))
    assert clq._convert.converted("x", huge, np.dtype("f8")).strides == (0, 8)


def test_an_empty_tuple_of_axes_reduces_none(conn):
    x = np.array([[1, -2, 3], [4, 5, -6]], "f4")
    for kind, wanted in [("sum", x), ("max", x), ("var", 0 * x), ("norm1", abs(x))]:
        assert np.array_equal(conn.reduce(kind, x, (), verify=True), wanted)


def test_shared_arrays_outlive_their_connection(daemon):
    with clq.Connection(daemon.socket) as conn:
        view = conn.array(np.arange(5000.0))[4000:]
    with pytest.raises(clq.Error, match="closed"):
        conn.devices()
    del conn
    gc.collect()
    with clq.Connection(daemon.socket) as conn:
        assert conn.reduce("max", view) == view[-1] == 4999


def test_dropped_arrays_and_jobs_give_their_descriptors_back(conn):
    conn.reduce("sum", np.ones(3))
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(50):
        conn.submit_reduce("sum", conn.zeros(3)).wait()
    assert len(os.listdir("/proc/self/fd")) <= before


def test_a_job_times_out_shows_progress_and_is_cancelled(conn):
    job = conn.submit_conv(**ENDLESS, label="endless")
    with pytest.raises(clq.Error) as caught:
        job.wait(0.05)
    assert caught.value.code == clq.Code.ETIMEDOUT
    assert wait_until(job.progress) < 1
    assert [each["label"] for each in conn.jobs()] == ["endless"]
    job.cancel()
    with pytest.raises(clq.Error) as caught:
        job.wait()
    assert caught.value.code == clq.Code.ECANCELLED and job.info().state == "cancelled"


def interrupt(call):
    timer = threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    # A shell starts its background commands with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            call()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


def test_an_interrupt_cancels_the_job(conn):
    interrupt(lambda: conn.conv(**ENDLESS))
    assert conn.jobs() == []
    job = conn.submit_conv(**ENDLESS)
    assert not job.done()
    interrupt(job.wait)
    wait_until(job.done)
    assert job.info().state == "cancelled"


def test_a_kept_array_is_uploaded_again_only_when_it_has_changed(conn):
    x = conn.array(np.ones(100_000, "f4"))

    def total():
        job = conn.submit_reduce("sum", x)
        return job.wait(), job.info().uploaded_bytes >= x.nbytes

    conn.keep(x[5:])
    assert [total(), total()] == [(100_000, True), (100_000, False)]
    conn.changed(x)
    x[0] = 2
    assert [total(), total()] == [(100_001, True)] * 2
    with pytest.raises(clq.Error, match="not from this connection"):
        conn.keep(np.ones(3))


def test_a_kept_array_refuses_writes_through_any_view(conn):
    x = conn.array(np.ones((2, 3), "f4"))
    used = x.T
    conn.reduce("sum", used)
    for _ in range(2):
        conn.keep(x)
        for view in (x, used, x[1]):
            with pytest.raises(ValueError, match="read-only"):
                view[0] = 5
        total = conn.reduce("sum", x)
        conn.reduce("sum", np.array([x[0, 0], 1], "f4"), out=x[0, 0, ...])
        assert conn.reduce("sum", x) == total + 1
        conn.changed(x)
        used[1] += 1
        assert conn.reduce("sum", x) == total + 3
        del view


def test_an_array_is_uploaded_afresh_while_an_older_view_could_write_it(conn):
    x = conn.array(np.ones(100_000, "f4"))
    older = x[:2]
    conn.keep(x)
    with pytest.warns(RuntimeWarning, match="older view") as caught:
        assert conn.reduce("sum", x) == 100_000
        older[0] = 5
        assert conn.reduce("sum", x) == 100_004
    assert caught[0].filename == __file__
    older[1] = 2
    del older
    assert conn.reduce("sum", x) == 100_005
    job = conn.submit_reduce("sum", x)
    assert job.wait() == 100_005 and job.info().uploaded_bytes == 0


@pytest.mark.parametrize("wrap", [memoryview, np.lib.stride_tricks.as_strided])
def test_a_write_through_an_older_wrapper_of_a_kept_array_is_seen(conn, wrap):
    x = conn.array(np.ones(100_000, "f4"))
    older = np.asarray(wrap(x))[:2]
    conn.keep(x)
    with pytest.warns(RuntimeWarning, match="older view"):
        assert conn.reduce("sum", x) == 100_000
        older[0] = 5
        assert conn.reduce("sum", x) == 100_004
    del older
    newer = np.asarray(wrap(x))
    assert conn.reduce("sum", newer) == 100_004
    job = conn.submit_reduce("sum", x)
    assert job.wait() == 100_004 and job.info().uploaded_bytes == 0


@pytest.mark.parametrize("subclass", [np.matrix, np.ma.MaskedArray])
def test_an_older_view_of_a_subclass_is_locked_with_a_kept_array(conn, subclass):
    x = conn.array(np.ones((2, 3), "f4"))
    older = x.view(subclass)[1:]
    conn.keep(x)
    with pytest.raises(ValueError, match="read-only"):
        older[0, 0] = 5
    conn.changed(x)
    older[0, 0] = 5
    assert conn.reduce("sum", x) == 10


def test_what_python_computes_from_a_links_output_cannot_be_a_parameter(conn):
    x = conn.array(np.ones((2, 2), "f4"))
    chain = conn.chain()
    total, index = chain.reduce("sum", x), chain.reduce("argmax", x)
    parts = chain.reduce("sum", x, 0)[0], index[()], np.multiply(index, 2), index / 2
    for value in (2 * total, float(total), *parts):
        for name in ("alpha", "beta"):
            with pytest.raises(clq.Error, match=f"{name} is a shared array or NaN"):
                chain.matmul(x, x, x, **{name: value})
        with pytest.raises(clq.Error, match="a is a shared array or NaN"):
            chain.map("a * x", {"a": value, "x": x})
    for scalar in (total[()], index[()], clq.Vector(chain.reduce("sum", x, 0))):
        with pytest.raises(clq.Error, match="argument 2 is a shared array or NaN"):
            chain.run_kernel("", "k", clq.InOut(x), scalar, global_size=1)
    with pytest.raises(clq.Error, match="axis is a shared"):
        chain.reduce("sum", x, chain.reduce("argmax", x))
    with pytest.raises(clq.Error, match="A is f32 but B is f64"):
        chain.matmul(x, conn.array(x, "f8"))
    chain.run()
    assert total == 4


def test_a_chain_feeds_its_next_repeat(conn):
    shift, x = conn.array(np.roll(np.eye(50), 1, 0), "f4"), conn.array(np.arange(50), "f4")
    chain = conn.chain()
    chain.matmul(shift, chain.matmul(shift, x, intermediate=True), out=x)
    peak = chain.reduce("argmax", x)
    gc.collect()
    assert chain.run(repeat=10) is peak and peak == 19
    assert np.array_equal(x, np.roll(np.arange(50), 20))
    job = chain.submit(label="again")
    del chain
    assert job.wait() == 21


def test_a_chain_refuses_what_it_cannot_run(conn):
    chain = conn.chain()
    with pytest.raises(clq.Error):
        chain.run()
    with pytest.raises(TypeError, match="priority"):
        chain.reduce("sum", conn.zeros(3), priority="low")
    chain.reduce("sum", np.ones(3))
    with pytest.raises(clq.Error, match="repeat is 0"):
        chain.run(0)
    with pytest.raises(clq.Error, match="buffer"):
        chain.run()


@pytest.fixture
def default(daemon, monkeypatch):
    monkeypatch.setenv("CLQ_SOCKET", str(daemon.socket))
    with clq.default_connection() as conn:
        yield conn


def test_the_modules_functions_share_one_connection(default):
    x = clq.array([[1, 2], [3, 5]], "f4")
    default.keep(x)
    assert clq.matmul(x, x).tolist() == [[7, 12], [18, 31]]
    assert clq.conv(x[None], x[None, :, :1]).tolist() == [[[10, 17]]]
    assert clq.var(x, axis=1, ddof=1).tolist() == [0.5, 2]
    assert clq.submit_reduce("sum", x).wait() == clq.sum(x) == 11
    source = "kernel void k(global float *x) { x[get_global_id(0)] += 1; }"
    assert clq.run(source, "k", clq.InOut(np.ones(2, "f4")), global_size=2).tolist() == [2, 2]
    assert list(inspect.signature(clq.argmax).parameters)[:2] == ["x", "axis"]


def test_the_manuals_examples_run(default):
    names = {}
    for block in re.findall("```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(block, names)
    a, x = names["a"], names["x"]
    assert np.allclose(names["result"][7], a[7] @ a, rtol=1e-4)
    # The chain is a power iteration.
    image = a.T @ (a @ x)
    assert np.allclose(image / image.sum(), x / x.sum(), rtol=1e-4, atol=0)


def test_a_forked_child_gets_its_own_connection_and_spares_its_parents(sandbox, daemon):
    program = """
import os, sys, numpy as np, clq
parents = clq.default_connection()
job = clq.submit_conv(*[np.ones((1, 1, 1), "f4")] * 2, steps=2**31 - 1)
if os.fork() == 0:
    try:
        job.cancel()
    except clq.Error:
        sys.exit(int(clq.sum(np.ones(7, "f4"))))
print(os.waitstatus_to_exitcode(os.wait()[1]), job.done(), len(parents.jobs()))
"""
    env = {"CLQ_SOCKET": daemon.socket, "PYTHONPATH": ROOT / "client/python"}
    assert sandbox.run(sys.executable, "-c", program, env=env).stdout == "7 False 1\n"


def test_threads_may_share_a_connection(conn):
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda n: conn.reduce("sum", conn.array(np.ones(n, "f4"))), range(100))
        assert list(sums) == list(range(100))


def test_closing_ends_the_waits_of_other_threads(daemon):
    conn = clq.Connection(daemon.socket)
    finished = conn.submit_reduce("sum", X)
    finished.wait()
    with ThreadPoolExecutor(4) as pool:
        with conn:
            job = conn.submit_conv(**ENDLESS)
            waits = [pool.submit(job.wait) for _ in range(2)]
            waits += [pool.submit(conn.conv, **ENDLESS) for _ in range(2)]
            wait_until(lambda: len(conn.jobs()) == 3)
        assert [wait.exception().code for wait in waits] == [clq.Code.ECANCELLED] * 4
    assert job.info().state == "cancelled" and finished.wait() == 16


def test_a_cycle_of_garbage_is_freed_with_the_connection_last(daemon):
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    conn = clq.Connection(daemon.socket)
    cycle = [conn, conn.zeros(3), conn.submit_conv(**ENDLESS, out=conn.array(X))]
    cycle.append(cycle)
    del conn, cycle
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) == before


def test_a_program_may_end_while_a_thread_waits(daemon):
    program = """
import threading, numpy as np, clq
job = clq.submit_conv(*[np.ones((1, 1, 1), "f4")] * 2, steps=2**31 - 1)
threading.Thread(target=job.wait, daemon=True).start()
"""
    env = {"PYTHONPATH": ROOT / "client/python"}
    assert daemon.run(sys.executable, "-c", program, env=env).stderr == ""
    with daemon.connect() as conn:
        wait_until(lambda: not conn.jobs())


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda conn: conn.matmul(np.ones((2, 3)), np.ones((4, 2))), "2x3.*4x2"),
        (lambda conn: conn.matmul(["1", "2"], [3, 4]), "a is <U1"),
        (lambda conn: conn.reduce("sum", [2**70]), "x is object"),
        (lambda conn: conn.reduce("sum", MASKED), "x has masked values.*filled"),
        (lambda conn: conn.reduce("sum", [[MASKED], [MASKED]]), "masked"),
        (lambda conn: conn.reduce("sum", collections.deque([MASKED])), "masked"),
        (lambda conn: conn.reduce("sum", np.ones((3, 2)), 1, out=MASKED), "out has masked"),
        (lambda conn: conn.matmul(X, X, alpha=np.ma.masked), "alpha or beta has masked"),
        (lambda conn: conn.array(MASKED, "f4"), "masked"),
        (lambda conn: conn.run("", "k", clq.InOut(MASKED), global_size=3), "masked"),
        (lambda conn: conn.run("", "k", clq.Out(np.frombuffer(bytes(8))), global_size=1), "writ"),
        (lambda conn: conn.run("", "k", np.array([None]), global_size=1), "Python objects"),
        (lambda conn: conn.reduce("argmax", np.array([2**53, 2**53 + 1])), "9007199254740993"),
        (lambda conn: conn.reduce("min", np.array(1 - 2**63)), "-9223372036854775807"),
        (lambda conn: conn.reduce("max", np.array([2**64 - 1], "u8")), "18446744073709551615"),
        (lambda conn: conn.reduce("max", [0.5, 2**53 + 1]), "9007199254740993"),
        (lambda conn: conn.array([-1, 2**63 + 1]), "9223372036854775809"),
        (lambda conn: conn.reduce("sum", np.ones([1] * 9)), "9 axes"),
        (lambda conn: conn.reduce("median", X), "median.*logsumexp"),
        (lambda conn: conn.reduce("sum", X, 2**32), "4294967296"),
        (lambda conn: conn.reduce("sum", X, out=np.broadcast_to(X[0, 0, 0, 0], ())), "read-only"),
        (lambda conn: conn.reduce("sum", X, budget_ms=0), "budget_ms is 0"),
        (lambda conn: conn.conv(X, X, stride=0), "stride is 0"),
        (lambda conn: conn.conv(X, X, pad=(1, 2, 3)), "3 values for 2"),
        (lambda conn: conn.run("", "k", global_size=2**64 + 4), "18446744073709551620"),
    ],
)
def test_bad_arguments_are_named(conn, call, words):
    with pytest.raises(clq.Error, match=words) as caught:
        call(conn)
    assert pickle.loads(pickle.dumps(caught.value)).code == clq.Code.EINVAL


def test_no_daemon(sandbox):
    with pytest.raises(clq.Error, match=str(sandbox.socket)) as caught:
        clq.Connection(sandbox.socket)
    assert caught.value.code == clq.Code.ENODAEMON
