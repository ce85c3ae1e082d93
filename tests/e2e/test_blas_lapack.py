"""libclq-blas's LAPACK routines, under Netlib's tester and NumPy."""

import re

import pytest

from support.blas import EVERY_CALL, SYSTEM_LIBS, VERBOSE, Tally, decisions, python

NETLIB = SYSTEM_LIBS / "lapack"
ROUTINES = ["getrf", "getrs", "getri", "gesv", "potrf"]
# OpenBLAS's own routines would not pass the tests of error exits.
REFERENCE = {"LD_LIBRARY_PATH": f"{NETLIB}:{SYSTEM_LIBS / 'blas'}"}


def netlib_input(letter, sizes, kind):
    """The tester's own input with other sizes, for general and positive definite matrices only."""
    lines = (NETLIB / f"{letter}test.in").read_text().splitlines()
    counted = [len(sizes), " ".join(map(str, sizes))]
    # M and N; one number of right sides; one block size, with its crossover point.
    lines[1:10] = map(str, [*counted, *counted, 1, 2, 1, 1, 1])
    paths = [line for line in lines[16:] if re.match(r"\w(GE|PO) ", line)]
    if kind:  # of matrix, by its number in the tester
        paths = [f"{path[:3]} 1\n{kind}" for path in paths]
    return "\n".join([*lines[:16], *paths, ""])


@pytest.mark.parametrize(
    ("letter", "sizes", "kind"),
    [
        ("d", [3], 4),
        *(pytest.param(t, [0, 1, 50], None, marks=pytest.mark.thorough) for t in "sdcz"),
    ],
)
def test_netlib_passes_with_every_call_sent(daemon, letter, sizes, kind):
    env = {**EVERY_CALL, **VERBOSE, **REFERENCE}
    text = netlib_input(letter, sizes, kind)
    result = daemon.run(NETLIB / f"xlintst{letter}", input=text, env=env, timeout=280)
    # For both kinds of matrix, the routines and the drivers.
    assert result.stdout.count("passed the threshold") == 4, result.stdout
    assert result.stdout.count("passed the tests of the error exits") == 4, result.stdout
    made = set(decisions(result))
    assert {name for name, place, _ in made if place == "device"} >= {
        f"{letter}{routine}_" for routine in ROUTINES
    }
    assert {why for _, place, why in made if place == "host"} <= {
        "there is nothing to compute",
        "an argument is not valid",
    }


def test_numpy_inverts_solves_and_learns_of_a_bad_matrix(daemon):
    script = """
        import pytest
        a = np.array([[0, 1, 2], [4, 0, 0], [0, 0, 8.0]])
        assert np.linalg.inv(a).tolist() == [[0, 0.25, 0], [1, 0, -0.25], [0, 0, 0.125]]
        assert np.linalg.solve(a, [8, 4, 24]).tolist() == [1, 2, 3]
        assert np.linalg.slogdet(a)[0] == -1
        assert np.linalg.cholesky([[4, 99], [2, 10]]).tolist() == [[2, 0], [1, 3]]
        pytest.raises(np.linalg.LinAlgError, np.linalg.inv, np.ones((3, 3)))
        pytest.raises(np.linalg.LinAlgError, np.linalg.cholesky, -np.eye(3))
    """
    made = decisions(python(daemon, script, {**EVERY_CALL, **VERBOSE}))
    assert [(name, place) for name, place, _ in made] == [
        (f"d{routine}_", "device") for routine in "gesv gesv getrf potrf gesv potrf".split()
    ]


def test_pivots_and_info_fill_integers_of_64_bits(daemon):
    script = """
        import ctypes as c
        def call(routine, *arrays):
            getattr(c.CDLL(None), f"scipy_{routine}_64_")(*(x.ctypes for x in arrays))
        a = np.array([[0, 1, 2], [0, 0, 8], [4, 0, 0.0]], order="F")
        n, pivots, info = np.array(3), np.full(4, -1), np.array(-1)
        call("dgetrf", n, n, a, n, pivots, info)
        assert (pivots.tolist(), info) == ([3, 3, 3, -1], 0)
        call("dgetri", n, a, n, pivots, np.zeros(3), n, info)
        assert (a.tolist(), info) == ([[0, 0, 0.25], [1, -0.25, 0], [0, 0.125, 0]], 0)
        a[1, 1] = 0
        call("dgetri", n, a, n, pivots, np.zeros(3), n, info)
        assert info == 1
    """
    assert python(daemon, script).stderr == ""


def test_if_the_second_job_of_a_solve_fails_the_host_finishes_from_the_factors(start_daemon):
    daemon = start_daemon("[limits]\nbuffer_mb = 8\n")
    tally = Tally(daemon)
    script = """
        a, x = np.array([[0, 1, 2], [4, 2, 0], [2, 0, 8.0]]), np.arange(3e6).reshape(3, -1)
        b = np.einsum("ij,jk", a, x)
        first, second = np.linalg.solve(a, b), np.linalg.solve(a, b)
        assert np.allclose(first, x) and np.allclose(second, x)
    """
    [warning] = python(daemon, script).stderr.splitlines()
    assert "using the host's BLAS" in warning
    assert tally["jobs_done"] == 1, "the second call must leave the daemon alone"


def test_an_identity_takes_no_shared_memory(start_daemon):
    daemon = start_daemon("[limits]\nbuffer_mb = 8\n")  # two matrices fit, and three do not
    tally = Tally(daemon)
    script = """
        a = np.eye(640)[::-1] * 2.0 ** (np.arange(640) % 5)
        assert np.array_equal(np.linalg.inv(a), np.divide(1, a.T, 0 * a, where=a.T != 0))
    """
    assert python(daemon, script).stderr == ""
    assert tally["jobs_done"] == 2


def test_nothing_near_an_identity_is_taken_for_one(daemon):
    tally = Tally(daemon)
    script = """
        def solve(b):
            assert np.array_equal(np.linalg.solve(2 * np.eye(9, dtype=b.dtype), b), b / 2)
        for dtype, change in [("f8", 1), ("c16", 1j)]:
            for place in [(0, 0), (8, 0), (1, 0), (0, 8), (7, 8), (8, 8), (4, 4)]:
                b = np.eye(9, dtype=dtype)
                b[place] += change
                solve(b)
            solve(np.eye(9, 8, dtype=dtype))
            solve(np.eye(9, 10, dtype=dtype))
    """
    assert python(daemon, script).stderr == ""
    assert tally["jobs_done"] == 2 * 2 * 9
