"""Solving, inverting and factoring, by the measures of LAPACK's tests."""

import itertools
import re

import numpy as np
import pytest

import clq
from support import systems
from support.cases import seeded
from support.layer import budget_figures
from support.systems import THRESHOLD, conditioned, noise, solution_ratio

DTYPES = {"f32": "f4", "f64": "f8", "c64": "c8", "c128": "c16"}
# Each dtype and each rung costs two builds, so `make test` has only c64 on the cpu rung.
two_builds = pytest.mark.thorough("f32", "f64", "c128", "gpu", "plain")


@pytest.fixture(params=DTYPES)
def dtype(request):
    return DTYPES[request.param]


@two_builds
@pytest.mark.anydevice
@pytest.mark.filterwarnings("ignore:.*singular to working precision")
@pytest.mark.parametrize("spd", [False, True])
def test_residuals_meet_lapacks_thresholds(run, dtype, spd):
    rng, conn = seeded(), run.conn
    for order in (2, 16, 83):
        for kind, a in systems.hard_matrices(rng, dtype, order, spd):
            b, case = (a @ noise(rng, dtype, order, 5) / order).astype(dtype), (kind, order)
            given = np.where(np.tri(order, dtype=bool), a, np.nan).astype(dtype) if spd else a
            assert solution_ratio(a, conn.solve(given, b, spd, verify=True), b) < THRESHOLD, case
            assert solution_ratio(a, conn.inv(given, spd, verify=True), None) < THRESHOLD, case
            if spd:
                ratio = systems.cholesky_ratio(a, conn.cholesky(given, verify=True))
            else:
                ratio = systems.lu_ratio(a, *systems.lu(conn, a, verify=True)[:2])
            assert ratio < THRESHOLD, case
        # Another rung would hide a kernel that fails its self-test.
        job = conn.submit_inv(a, spd)
        job.wait()
        assert run.rung in ("auto", "mma", job.info().rung) and not job.info().retries


@two_builds
@pytest.mark.anydevice
def test_shapes_and_views_are_numpys(run, dtype):
    rng, conn = seeded(), run.conn
    for of_a, of_b in [
        ((1, 1), (1,)),
        ((700, 3, 3), (3,)),
        ((2, 1, 19, 19), (3, 19, 2)),
        ((5, 5), (4, 5, 300)),
        ((3, 50, 50), (3, 50, 41)),
    ]:
        a, b = noise(rng, dtype, *of_a), noise(rng, dtype, *of_b)
        x = conn.solve(a, b, verify=True)
        assert x.shape == ((a @ b).shape) and solution_ratio(a, x, b) < THRESHOLD
    shared, out = conn.array(a, order="F"), conn.zeros((3, 41, 100), dtype).swapaxes(1, 2)[:, ::-2]
    assert (conn.solve(shared, b, out=out) == x).all()
    assert (conn.inv(shared, out=shared) == conn.inv(a)).all()
    assert conn.inv(a[:0]).shape == (0, 50, 50) and conn.cholesky(a[0, :0, :0]).shape == (0, 0)


@two_builds
@pytest.mark.anydevice
def test_given_factors_and_triangles(run, dtype):
    rng, conn = seeded(), run.conn
    for shape in [(2100, 19), (21, 90), (1, 40), (40, 1), (70, 70)]:
        a = noise(rng, dtype, *shape)
        factors, pivots, info = systems.lu(conn, a, verify=True)
        assert info == 0 and systems.lu_ratio(a, factors, pivots) < THRESHOLD, shape
    b, heavy = noise(rng, dtype, 70, 3), a / 8 + 2 * np.eye(70, dtype=dtype)
    for flags in itertools.product(*[("", word) for word in "TRANSPOSE CONJ UPPER UNIT".split()]):
        transpose, conj, upper, unit = flags
        triangle = np.triu(heavy) if upper else np.tril(heavy)
        np.fill_diagonal(triangle, 1 if unit else heavy.diagonal())
        given = np.where(triangle == heavy, heavy, np.nan).astype(dtype)
        found = [(triangle, systems.solve_with(conn, given, b, " ".join(flags), verify=True))]
        if not (upper or unit):
            x = systems.solve_with(conn, factors, b, " ".join(flags), pivots, verify=True)
            found.append((a, x))
        for matrix, x in found:
            matrix = matrix.T if transpose else matrix
            assert solution_ratio(matrix.conj() if conj else matrix, x, b) < THRESHOLD, flags
    pivots[8] = 71
    with pytest.raises(clq.Error, match="pivot 9 of A is 71; it must be 1 to 70"):
        systems.solve_with(conn, factors, b, pivots=pivots)


@two_builds
@pytest.mark.anydevice
def test_a_singular_matrix_fails_with_its_first_bad_pivot(run, dtype):
    conn, a = run.conn, np.stack([conditioned(seeded(), dtype, 50, 2, spd=True)] * 3)
    a[1, :, [36, 44]] = 0
    for call, message in [
        (lambda: conn.inv(a[1]), "A is singular: pivot 37 of 50 is zero"),
        (lambda: conn.solve(a, a[0, 0]), "matrix 2 of 3 is singular: pivot 37 of 50"),
        (lambda: conn.cholesky(a), "matrix 2 of 3 is singular or not positive definite: pivot 37 "),
        (lambda: conn.solve(-a[0], a[0], spd=True), "not positive definite: pivot 1 of 50"),
    ]:
        with pytest.raises(clq.Error, match=message) as caught:
            call()
        assert caught.value.code == clq.Code.ESINGULAR
    factors, pivots, info = systems.lu(conn, a)
    assert info.tolist() == [0, 37, 0] and systems.lu_ratio(a[1], factors[1], pivots[1]) < THRESHOLD
    a[0, 3, 0] = np.nan
    assert np.isnan(conn.solve(a[0], a[2], verify=True)).all()


@two_builds
@pytest.mark.anydevice
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spd", [False, True])
def test_a_matrix_singular_to_working_precision_warns_with_its_condition(run, dtype, spd):
    rng, limit = seeded(), 1 / np.finfo(dtype).eps
    plain, scales = conditioned(rng, dtype, 60, 10, spd), np.ones(60)
    scales[41] = (100 * limit) ** -0.5
    a = (scales[:, None] * plain * scales).astype(dtype)
    right = np.linalg.norm(a, 1) * np.linalg.norm(
        np.linalg.inv(plain) / np.outer(scales, scales), 1
    )
    for call in (lambda a: run.conn.solve(a, a[0], spd), lambda a: run.conn.inv(a, spd)):
        with pytest.warns(RuntimeWarning, match="A is singular to working precision") as caught:
            call(a)
        estimate = float(re.search(r"about (\S+),", str(caught[0].message))[1])
        assert right / 3 < estimate < 1.1 * right
        call(conditioned(rng, dtype, 60, limit / 1000, spd))


def test_bad_input_is_refused(conn):
    a = np.ones((3, 3), "f4")
    for call, message in [
        (lambda: conn.inv(a[:2]), "A is 2x3; it must be a square matrix"),
        (lambda: conn.cholesky(a[0]), "A is 3; it must be a square matrix"),
        (lambda: conn.inv(a.astype("f2")), "A is f16; solve takes f32"),
        (lambda: conn.solve(a, a[:2]), "B needs 3 rows"),
        (lambda: conn.solve(a, a[0, 0]), "B needs 3 rows"),
        (lambda: conn.solve(np.stack([a] * 2), np.stack([a] * 3)), "do not broadcast"),
        (lambda: conn.inv(a, out=a[:2]), "the output is 2x3 .f32. but must be 3x3"),
        (lambda: conn.inv(np.broadcast_to(a[0, 0], (2**24 + 1,) * 2)), "the most rows or columns"),
        (lambda: systems.solve_with(conn, a, a, pivots=np.ones(2, "i8")), "pivots is 2 "),
        (lambda: systems.solve_with(conn, a, a, "UNIT", np.ones(3, "i8")), "not take the flags"),
    ]:
        with pytest.raises(clq.Error, match=message):
            call()


def test_links_of_a_chain(shared_daemon):
    with shared_daemon(rung="cpu").connect() as conn:
        a = conn.array(conditioned(seeded(), "c8", 40, 5, spd=True))
        start = noise(seeded(), "c8", 40, 2)
        x, chain = conn.array(start), conn.chain()
        lower = chain.cholesky(chain.inv(a, intermediate=True))
        chain.solve(a, chain.solve(a, x, spd=True, intermediate=True), out=x)
        chain.run(repeat=2)
        for _ in range(2):
            start = conn.solve(a, conn.solve(a, start, spd=True))
        assert (x == start).all() and (lower == conn.cholesky(conn.inv(a))).all()


def test_the_commands(shared_daemon, tmp_path):
    daemon, a = shared_daemon(rung="cpu"), tmp_path / "a.txt"
    b, options = tmp_path / "b.npy", ("--dtype", "c64", "--verify")
    a.write_text("4 2\n2 2\n")
    np.save(b, [8, 6])
    daemon.clq("solve", a, b, *options, "-o", "x.npy")
    daemon.clq("inv", a, "--spd", *options, "-o", "inverse.npy")
    assert np.load(daemon.dir / "x.npy").tolist() == [1, 2]
    assert np.load(daemon.dir / "inverse.npy").tolist() == [[0.5, -0.5], [-0.5, 1]]
    a.write_text("1 2\n2 1\n")
    assert "not positive definite" in daemon.clq("solve", a, b, "--spd", *options, status=1).stderr
    a.write_text("1 2\n2 4\n")
    assert "A is singular: pivot 2" in daemon.clq("inv", a, *options, status=1).stderr
    a.write_text("1 0\n0 1e-9\n")
    assert "condition number is about 1.0e+09" in daemon.clq("inv", a, *options).stderr
    assert "square" in daemon.clq("inv", b, status=2).stderr


def each_result(conn, order):
    """At order 380 a matrix takes 1.1 MiB."""
    rng = seeded()
    a, b = noise(rng, "c8", order, order), noise(rng, "c8", order, 70)
    spd, batch = conditioned(rng, "c8", order, 10, spd=True), noise(rng, "c8", 200, 20, 20)
    factors, pivots, _ = systems.lu(conn, a, verify=True)
    yield from (factors, pivots, conn.cholesky(spd, verify=True))
    yield from (conn.solve(a, b, verify=True), conn.inv(spd, spd=True), conn.inv(batch))
    yield systems.solve_with(conn, factors, b, "TRANSPOSE", pivots, verify=True)
    yield systems.lu(conn, a[:100], verify=True)[0]


def test_a_matrix_larger_than_the_memory_gives_the_same_bits(start_daemon, shared_daemon, layer):
    small = start_daemon(env=layer.env, rung="cpu", memory_limit_mb=1).connect()
    with shared_daemon(rung="cpu").connect() as large:
        for streamed, whole in zip(each_result(small, 380), each_result(large, 380), strict=True):
            assert streamed.tobytes() == whole.tobytes()
    assert layer.shared.peak_bytes < 380 * 380 * 8


@pytest.mark.anydevice
@pytest.mark.thorough("plain")
def test_same_bits_however_it_is_cut(shared_daemon, rung):
    """Tiny slices end inside a pivot's search and inside a triangle. In 1 MiB, A is streamed."""
    rng = seeded()
    tall, a, b = (noise(rng, "c8", *shape) for shape in [(4500, 19), (301, 301), (301, 37)])

    def results(conn, **options):
        factors, pivots, _ = systems.lu(conn, tall, **options)
        job = conn.submit_solve(a, b, **options)
        assert systems.lu_ratio(tall, factors, pivots) < THRESHOLD
        assert solution_ratio(a, job.wait(), b) < THRESHOLD
        return [x.tobytes() for x in (factors, pivots, job.wait())], job.info().slices

    with shared_daemon(rung=rung, budget_ms=500, watchdog_ms=10_000).connect() as conn:
        results(conn)  # so that the next run starts with large slices
        (whole, few), (cut, many) = results(conn), results(conn, budget_ms=0.01)
    assert cut == whole and many > few
    with shared_daemon(rung=rung, memory_limit_mb=1).connect() as conn:
        assert conn.solve(a, b).tobytes() == whole[-1]


@pytest.mark.parametrize("fault", ["dead", "abort", "unfinished"])
@pytest.mark.thorough("abort", "unfinished")
def test_same_bits_after_a_lost_device(start_daemon, layer, fault):
    conn = start_daemon(env=layer.env, rung="cpu", memory_limit_mb=1).connect()
    for shape in [(200, 200), (100, 20, 20)]:
        a = noise(seeded(), "c8", *shape)
        expected, mark = conn.inv(a), layer.mark()
        conn.inv(a)
        kernels = np.sum(layer.commands(mark)["kind"] == b"kernel")
        rule = layer.add(fault, "kernel *", skip=kernels // 2, count=1)
        job = conn.submit_inv(a)
        assert job.wait().tobytes() == expected.tobytes()
        assert rule.fired and job.info().retries == 1


def test_verify_runs_a_job_again_whose_result_was_damaged(start_daemon, layer):
    conn = start_daemon(env=layer.env, rung="cpu").connect()
    a = conditioned(seeded(), "c8", 12, 2, spd=True)
    for submit in (conn.submit_inv, conn.submit_cholesky):
        expected = submit(a).wait()
        layer.add("flip", "read", 4, count=1)
        job = submit(a, verify=True)
        assert (job.wait() == expected).all() and job.info().retries == 1


def test_every_command_keeps_the_budget(start_daemon, layer):
    """A step takes an eighth of the budget, so even one column of the tall matrix must be cut."""
    layer.simulate_clock(unit_us=1000, byte_ns=8)  # PoCL's usual device has the kernels cached
    conn = start_daemon(env=layer.env, budget_ms=8, rung="cpu", spin_ms="off").connect()
    tall, square = noise(seeded(), "c8", 12_000, 20), noise(seeded(), "c8", 200, 200)
    assert systems.lu_ratio(tall, *systems.lu(conn, tall)[:2]) < THRESHOLD
    job = conn.submit_solve(square, tall[:200])
    assert solution_ratio(square, job.wait(), tall[:200]) < THRESHOLD and not job.info().over_budget
    assert 0.5 < budget_figures(layer.commands(), 8)["longest"] <= 1


@pytest.mark.thorough
@pytest.mark.parametrize("rung, order", [("cpu", 2101), ("gpu", 601)])
def test_wider_blocks_whole_and_streamed(start_daemon, shared_daemon, rung, order):
    a, b = noise(seeded(), "f4", order, order), noise(seeded(), "f4", order, 300)
    a[:, ::-1] += 3 * order**0.5 * np.eye(order)
    small = start_daemon(rung=rung, memory_limit_mb=20 if order > 2048 else 2).connect()
    with shared_daemon(rung=rung).connect() as large:
        for matrix, spd in [(a, False), (a @ a.T, True)]:
            x = large.solve(matrix, b, spd, verify=True)
            assert solution_ratio(matrix, x, b) < THRESHOLD
            assert small.solve(matrix, b, spd).tobytes() == x.tobytes()
