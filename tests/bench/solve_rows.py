"""Inverses beside PyTorch on a GPU, and LU beside OpenBLAS on a CPU."""

import ctypes as c
import functools

import numpy as np
import operands
import peers
import service
import speed

from support import systems


def inverse(dtype, order):
    """A is on the device already. Unlike the peer's, clq's time includes fetching the result."""
    with service.started() as (_, made):
        a = made.conn.zeros((order, order), operands.DTYPES[dtype])
        a[...] = systems.noise(made.rng, a.dtype, order, order)
        a[np.arange(order), made.rng.permutation(order)] += 4 * order**0.5
        made.conn.keep(a)
        out = made.conn.zeros(a.shape, a.dtype)
        job = operands.Job(
            out,
            lambda to, **more: to.inv(a, out=out, **more),
            lambda: np.testing.assert_allclose(a[:64] @ out, np.eye(64, order), atol=1e-4),
            lambda: peers.inverse(a),
            2 * order**3,
        )
        row = speed.resident_measure(made, job, ".")
        figures = speed.flat_figures(row["ms"], row["peers_ms"])
        for budget_ms in (8, 1):
            again = made.conn.submit_inv(a, out=out, budget_ms=budget_ms)
            again.wait()
            figures[f"longest slice at {budget_ms} ms"] = again.info().longest_slice_ns / 1e6
    return figures


def lu(order):
    """Each leaves A as it is, so OpenBLAS works on a copy, which is made outside its time."""
    with service.started() as (_, made):
        a = made.conn.array(systems.noise(made.rng, "f8", order, order))
        out, work, results = made.conn.zeros(a.shape), np.array(a, order="F"), []
        getrf, pivots = c.CDLL("libopenblas.so.0").dgetrf_, np.zeros(order, "i4")
        n, info = c.byref(c.c_int(order)), c.byref(c.c_int())
        right = {}

        def keep_and_renew():
            right.update(diagonal=work.diagonal().copy(), pivots=pivots.copy())
            work[...] = a

        def check():
            assert (results.pop()[1] == right["pivots"]).all()
            np.testing.assert_allclose(out.diagonal(), right["diagonal"], 1e-7)
            out[...] = np.nan

        theirs, ms = speed.medians_ms(
            (lambda: getrf(n, n, work.ctypes, n, pivots.ctypes, info), keep_and_renew),
            (lambda: results.append(systems.lu(made.conn, a, out)), check),
            rest_s=speed.REST_S,
        )
    return speed.flat_figures(ms, {"OpenBLAS": theirs})


def measures(gpu):
    if not gpu:
        return {"LU f64 4000": functools.partial(lu, 4000)}
    sizes = {"c128": 2000, "f32": 8000}
    return {f"inverse {t} {n}": functools.partial(inverse, t, n) for t, n in sizes.items()}
