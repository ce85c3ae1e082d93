"""The Python package's own promises: shared arrays, lifetimes, jobs and errors."""

import gc
import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import clq
from support import wait_until


def endless(conn):
    x = np.broadcast_to(conn.zeros((), "f4"), (2**20, 2**20))
    return "sum", x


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
    job = conn.submit_reduce(*endless(conn), label="endless")
    with pytest.raises(clq.Error) as caught:
        job.wait(0.05)
    assert caught.value.code == clq.Code.ETIMEDOUT
    assert wait_until(job.progress) < 1
    assert [each["label"] for each in conn.jobs()] == ["endless"]
    job.cancel()
    with pytest.raises(clq.Error) as caught:
        job.wait()
    assert caught.value.code == clq.Code.ECANCELLED and job.info().state == "cancelled"


def test_an_interrupt_cancels_the_job(conn):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        with pytest.raises(KeyboardInterrupt):
            conn.reduce(*endless(conn))
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert conn.jobs() == []


def test_threads_may_share_a_connection(conn):
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda n: conn.reduce("sum", conn.array(np.ones(n, "f4"))), range(100))
        assert list(sums) == list(range(100))


X = np.ones((1, 1, 4, 4), "f4")


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda conn: conn.matmul(np.ones((2, 3)), np.ones((4, 2))), "2x3.*4x2"),
        (lambda conn: conn.matmul([1, 2], [3, 4]), "i64"),
        (lambda conn: conn.reduce("sum", np.ones(3, "u1")), "uint8"),
        (lambda conn: conn.reduce("sum", np.ones([1] * 9)), "9 axes"),
        (lambda conn: conn.reduce("median", X), "median.*logsumexp"),
        (lambda conn: conn.reduce("sum", X, 2**32), "4294967296"),
        (lambda conn: conn.reduce("sum", X, ()), "0 axes"),
        (lambda conn: conn.reduce("sum", X, out=np.broadcast_to(X[0, 0, 0, 0], ())), "read-only"),
        (lambda conn: conn.reduce("sum", X, budget_ms=0), "budget_ms is 0"),
        (lambda conn: conn.conv(X, X, stride=0), "stride is 0"),
        (lambda conn: conn.conv(X, X, pad=(1, 2, 3)), "3 values for 2"),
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
