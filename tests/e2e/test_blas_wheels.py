"""libclq-blas under an imitation of NumPy's and SciPy's wheels, and its choice of where to run."""

import json
import sys
import textwrap

import pytest

from support.blas import PRELOAD, PROGRAMS, VERBOSE, Tally, decisions, python

STANDARD, NUMPY_1 = ("", "", "int32_t"), ("", "64_", "int64_t")
SCIPY, NUMPY_2 = ("scipy_", "", "int32_t"), ("scipy_", "64_", "int64_t")

# As Python does, it loads each library apart from the others.
LOAD = """
import ctypes as c
c.CDLL("./libother.so")
module = c.CDLL("./module.so")

def call(function, *arguments):
    function(*(c.c_long(x) if isinstance(x, int) else c.c_void_p(x.ctypes.data) for x in arguments))

def product(function, m, n, k, ldc=None):
    a, b = np.arange(m * k * 1.0).reshape(m, k) % 7, np.arange(k * n * 1.0).reshape(k, n) % 5
    out = np.zeros((m, n))
    call(function, m, n, k, a, b, out, ldc or n)
    return np.array_equal(out[-1], (a[-1, :, None] * b).sum(0))
"""


def wheel_build(place, family, *flags):
    """Also builds another library with the same names, which the module is not linked to."""
    prefix, suffix, integer = family
    cc = ["cc", "-shared", "-fPIC", PROGRAMS / "wheel.c"]
    cc += [f"-DPREFIX={prefix}", f"-DSUFFIX={suffix}", f"-DINTEGER={integer}"]
    for owner in ("own", "other"):
        place.run(*cc, *flags, f'-DOWNER="{owner}"', "-o", f"lib{owner}.so")
    place.run(*cc, "-o", "module.so", "-L.", "-lown", "-Wl,-rpath,$ORIGIN")


def wheel_run(place, script, env):
    return python(place, LOAD + textwrap.dedent(script), env)


@pytest.mark.parametrize(
    "family",
    [SCIPY, NUMPY_2, *(pytest.param(f, marks=pytest.mark.thorough) for f in (STANDARD, NUMPY_1))],
    ids="".join,
)
def test_large_calls_are_sent_and_others_reach_the_modules_own_library(daemon, family):
    wheel_build(daemon, family)
    tally = Tally(daemon)
    ldc = 2**32 + 3 if family[2] == "int64_t" else 3
    script = f"""
        for function in (module.by_cblas, module.by_fortran):
            assert product(function, 9, 10, 11)
            assert not product(function, 1, 3, 2, ldc={ldc})
            assert not product(function, 9, 10, 11, ldc=-5)
    """
    result = wheel_run(daemon, script, {**PRELOAD, **VERBOSE, "CLQ_BLAS_MIN_FLOPS": 100})
    assert result.stdout.splitlines() == [
        f"own cblas_dgemm 1 3 2 {ldc}",
        "own cblas_dgemm 9 10 11 -5",
        f"own dgemm 3 1 2 {ldc}",
        "own dgemm 10 9 11 -5",
    ]
    assert decisions(result) == [
        (family[0] + name + family[1], *decision)
        for name in ("cblas_dgemm", "dgemm_")
        for decision in [
            ("device", "it reaches CLQ_BLAS_MIN_FLOPS"),
            ("host", "it is below CLQ_BLAS_MIN_FLOPS"),
            ("host", "an argument is not valid"),
        ]
    ]
    assert f"cblas_dgemm{family[1]} m=9 n=10 k=11: device" in result.stderr
    assert tally["jobs_done"] == 2


def test_a_host_without_cblas_gets_the_fortran_form(sandbox):
    wheel_build(sandbox, NUMPY_2, "-DNO_CBLAS")
    result = wheel_run(sandbox, "product(module.by_cblas, 1, 3, 2, ldc=2**33)", PRELOAD)
    assert result.stdout == f"own dgemm 3 1 2 {2**33}\n"


def test_by_default_a_call_is_sent_once_the_host_has_proved_slower(start_daemon):
    daemon = start_daemon()  # its guess at the device's speed has met no job yet
    wheel_build(daemon, NUMPY_2)
    script = """
        assert not product(module.by_cblas, 220, 220, 220)
        assert product(module.by_cblas, 220, 220, 220)
        assert not product(module.by_cblas, 10, 10, 10)
    """
    result = wheel_run(daemon, script, {**PRELOAD, **VERBOSE, "WHEEL_DELAY_MS": 300})
    assert [decision[1:] for decision in decisions(result)] == [
        ("host", "the host has not been timed at this size"),
        ("device", "it should be faster"),
        ("host", "it is too small"),
    ]


def test_a_large_first_call_is_judged_by_a_small_product_on_the_host(start_daemon):
    daemon = start_daemon(enabled="no")
    wheel_build(daemon, NUMPY_2)
    script = "call(module.by_cblas, 2000, 2000, 2000, *[np.empty(2000**2)] * 3, 2000)"
    result = wheel_run(daemon, script, {**PRELOAD, **VERBOSE, "WHEEL_DELAY_MS": 20})
    probe = "own dgemm 512 512 512 512"
    assert result.stdout.splitlines() == [probe, probe, "own cblas_dgemm 2000 2000 2000 2000"]
    assert decisions(result)[0][1:] == ("host", "the daemon has no device for it")


def test_exec_says_if_no_call_was_taken_and_passes_its_options_on(daemon):
    multiply = [sys.executable, "-c", "import numpy as np; np.ones((7, 7)) @ np.ones((7, 7))"]
    assert "true made no call" in daemon.clq("exec", "--blas", "true").stderr
    [advice] = daemon.clq("exec", "--blas", "--", *multiply).stderr.splitlines()
    assert "no BLAS or LAPACK call was sent" in advice and "CLQ_BLAS_VERBOSE=1" in advice

    options = "--blas --label mine --priority low --budget-ms 3".split()
    env = {"CLQ_BLAS_MIN_FLOPS": 0}
    assert daemon.clq("exec", *options, "--", *multiply, env=env).stderr == ""
    with daemon.connect() as conn:
        job = max(json.loads(conn.query("history")), key=lambda job: job["job"])
    assert [job[key] for key in ("op", "label", "priority", "budget_ms")] == [
        "gemm",
        "mine",
        "low",
        3,
    ]


def test_exec_asks_malloc_for_huge_pages_unless_the_user_says_otherwise(daemon):
    def asked(*options, given=None):
        command = ["exec", *options, "--", "printenv", "GLIBC_TUNABLES"]
        entries = daemon.clq(*command, env={"GLIBC_TUNABLES": given}, status=None).stdout
        return entries.strip().split(":")[-1]  # the C library goes by the last

    assert asked() == ""
    assert asked("--blas") == "glibc.malloc.hugetlb=1"
    assert asked("--blas", given="glibc.malloc.hugetlb=0") == "glibc.malloc.hugetlb=0"
