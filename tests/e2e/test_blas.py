"""libclq-blas under programs that know nothing of clq: Netlib's testers, NumPy and ScaLAPACK."""

import re

import numpy as np
import pytest

from support import BUILD, ROOT
from support.blas import (
    EVERY_CALL,
    LIBRARY,
    PRELOAD,
    PROGRAMS,
    SYSTEM_LIBS,
    VERBOSE,
    Tally,
    decisions,
    python,
)

NETLIB = SYSTEM_LIBS / "blas"
PRODUCT = "20 23 44 51"


def netlib_input(name, sizes, routines="gemm"):
    """The tester's own input with other sizes, and only the routines that the pattern names."""
    text = (NETLIB / name).read_text()
    text = re.sub(r"(?m)^\d+( +NUMBER OF VALUES OF N)\n.*", rf"{len(sizes)}\1\nSIZES", text)
    text = re.sub(rf"(?im)^(?!\w*(?:{routines}))(\w+ +)T( PUT F)", r"\1F\2", text)
    return text.replace("SIZES", " ".join(map(str, sizes)))


def netlib_jobs(sizes):
    """Every case of 3 x 3 transposes, alphas and betas, less the reference's quick returns."""
    filled = np.count_nonzero(sizes)
    return filled**2 * 9 * (filled * 8 + (len(sizes) - filled) * 6)


@pytest.mark.parametrize("letter", "sdcz")
@pytest.mark.sampled(3)
def test_netlib_passes_with_every_call_sent(daemon, letter):
    sizes = [0, 1, 7, 65]
    tally = Tally(daemon)
    text = netlib_input(f"{letter}blat3.in", sizes)
    result = daemon.run(NETLIB / f"xblat3{letter}", input=text, env=EVERY_CALL)
    summary = (daemon.dir / f"{letter}blat3.out").read_text()
    assert f"{letter.upper()}GEMM  PASSED THE TESTS OF ERROR-EXITS" in summary
    assert f"{letter.upper()}GEMM  PASSED THE COMPUTATIONAL TESTS" in summary
    assert "libclq-blas" not in result.stderr
    assert tally["jobs_done"] == netlib_jobs(sizes)


@pytest.mark.parametrize("letter", "sdcz")
def test_netlib_passes_through_cblas_in_both_layouts(daemon, letter):
    sizes = [2, 7]
    tally = Tally(daemon)
    env = {**EVERY_CALL, "LD_LIBRARY_PATH": NETLIB}
    text = netlib_input(f"{letter}in3", sizes)
    result = daemon.run(NETLIB / f"x{letter}cblat3", input=text, env=env)
    for part in ("TESTS OF ERROR-EXITS", "COLUMN-MAJOR COMPUTATIONAL", "ROW-MAJOR +COMPUTATIONAL"):
        assert re.search(f"cblas_{letter}gemm +PASSED THE {part}", result.stdout), result.stdout
    assert "libclq-blas" not in result.stderr
    assert tally["jobs_done"] == 2 * netlib_jobs(sizes)


@pytest.mark.parametrize("tester", ["xblat3z", "xscblat3", "xdcblat3", "xccblat3"])
def test_with_no_daemon_it_warns_once_and_the_host_does_the_work(sandbox, tester):
    text = netlib_input("zblat3.in" if tester == "xblat3z" else f"{tester[1]}in3", [2, 7])
    result = sandbox.run(NETLIB / tester, input=text, env={**EVERY_CALL, "LD_LIBRARY_PATH": NETLIB})
    report = result.stdout + "".join(path.read_text() for path in sandbox.dir.glob("*.out"))
    passes = re.findall("PASSED THE .*COMPUTATIONAL TESTS", report)
    assert len(passes) == (1 if tester == "xblat3z" else 2), report
    assert "*****" not in report
    [warning] = result.stderr.splitlines()
    assert str(sandbox.socket) in warning and "using the host's BLAS" in warning


@pytest.mark.parametrize("is_cblas", [False, True], ids=["fortran", "cblas"])
@pytest.mark.parametrize(
    ("letter", "routines", "sizes"),
    [
        ("d", "syrk trsm", [0, 3]),
        ("z", "syrk herk", [0, 3]),
        *(
            pytest.param(
                t, "syrk trsm" + " herk" * (t in "cz"), [0, 1, 7, 35], marks=pytest.mark.thorough
            )
            for t in "sdcz"
        ),
    ],
)
def test_netlib_passes_for_the_other_routines(daemon, letter, routines, sizes, is_cblas):
    tester, name = ("x%scblat3", "%sin3") if is_cblas else ("xblat3%s", "%sblat3.in")
    text = netlib_input(name % letter, sizes, routines.replace(" ", "|"))
    env = {**EVERY_CALL, **VERBOSE, "LD_LIBRARY_PATH": NETLIB}
    result = daemon.run(NETLIB / (tester % letter), input=text, env=env)
    report = result.stdout if is_cblas else (daemon.dir / f"{letter}blat3.out").read_text()
    for routine in routines.split():
        passes = re.findall(f"(?i){letter}{routine} +PASSED THE", report)
        assert len(passes) == (3 if is_cblas else 2), report  # the error exits, and each layout
        assert {why for name, _, why in decisions(result) if routine in name} == {
            "it reaches CLQ_BLAS_MIN_FLOPS",
            "there is nothing to compute",
            "an argument is not valid",
        }


def test_numpy_sends_a_matrix_times_its_transpose(daemon):
    script = """
        a = np.arange(63).reshape(7, 9)
        b = a.astype("f8")
        assert np.array_equal(b @ b.T, a @ a.T) and np.array_equal(b.T @ b, a.T @ a)
    """
    result = python(daemon, script, {**EVERY_CALL, **VERBOSE})
    assert [decision[:2] for decision in decisions(result)] == [("cblas_dsyrk", "device")] * 2


def test_calls_beyond_the_reference_get_what_the_host_makes_of_them(daemon):
    script = """
        import ctypes as c, itertools
        host = c.CDLL("libopenblas.so.0")
        blas = c.CDLL(None) if "LD_PRELOAD" in os.environ else host
        at = lambda array: c.c_void_p(array.ctypes.data)
        ints = lambda *values: [c.byref(c.c_int(value)) for value in values]
        a, two = np.arange(16) * (1 + 2j), np.array(2 + 0j)
        def show(gemm, *arguments):
            out = np.ones(16, "c16")
            try:
                gemm(*arguments[:-1], at(two), at(out), arguments[-1])
            except SystemError as error:  # NumPy has an xerbla_ of its own
                print(error.__cause__)
            print(out.tolist(), flush=True)
        for k, ld in [(3, 4), (0, 0), (3, 2), (-1, 4)]:
            for letter in b"NRrc?":
                op, (lda, ldb) = c.byref(c.c_char(letter)), ints(4, ld)
                show(blas.zgemm_, op, b"N", *ints(3, 3, k), at(two), at(a), lda, at(a), ldb, lda)
            for layout, op in itertools.product([101, 102, 7], [111, 114, 115]):
                show(blas.cblas_zgemm, layout, 111, op, 3, 2, k, at(two), at(a), ld, at(a), ld, 4)
    """
    alone, preloaded = python(daemon, script, {}), python(daemon, script)
    assert (preloaded.stdout, preloaded.stderr) == (alone.stdout, alone.stderr)
    plain, conjugated = alone.stdout.splitlines()[:2]
    assert len({plain, conjugated, str([1 + 0j] * 16)}) == 3


def test_the_threshold_counts_flops(daemon):
    tally = Tally(daemon)
    script = "check(10, 10, 10); check(10, 9, 11); check(5, 5, 10, 'c16'); check(4, 6, 10, 'c16')"
    assert python(daemon, script, {**PRELOAD, "CLQ_BLAS_MIN_FLOPS": "2e3"}).stderr == ""
    assert tally["jobs_done"] == 2


@pytest.mark.parametrize("text", ["-1", "nan", "1e9 flops", "\x1b[2J"])
def test_a_bad_threshold_is_named_once(sandbox, text):
    env = {**PRELOAD, "CLQ_BLAS_MIN_FLOPS": text}
    [warning] = python(sandbox, "check(3, 4, 5); check(3, 4, 5)", env).stderr.splitlines()
    assert f"CLQ_BLAS_MIN_FLOPS is '{text.replace(chr(27), '?')}'" in warning


def test_calls_reuse_one_buffer(daemon):
    script = """
        def buffers():
            return [line for line in open("/proc/self/maps") if "memfd:clq" in line]
        check(200, 200, 200)
        first = buffers()
        for size in (100, 7, 200):
            check(size, size, size)
            assert buffers() == first and len(first) == 1
        check(300, 300, 300)
        assert buffers() != first and len(buffers()) == 1
    """
    assert python(daemon, script).stderr == ""


def test_threads_and_children_forked_among_them_get_their_own_results(daemon):
    tally = Tally(daemon)
    script = """
        from concurrent.futures import ThreadPoolExecutor
        def work(seed):
            for step in range(25):
                check(70, 80, 90, seed=100 * seed + step)
        def fork(seed):
            if not (pid := os.fork()):
                try:
                    work(seed)
                    os._exit(0)
                finally:
                    os._exit(1)
            return pid
        work(0)
        children = [fork(1)]
        with ThreadPoolExecutor(4) as pool:
            results = pool.map(work, range(2, 6))
            children += [fork(6), fork(7)]
            list(results)
        assert [os.waitpid(pid, 0)[1] for pid in children] == [0, 0, 0]
    """
    assert "libclq-blas" not in python(daemon, script).stderr
    assert tally["jobs_done"] == 8 * 25


def test_a_job_that_fails_midway_leaves_c_for_the_host(start_daemon):
    daemon = start_daemon(budget_ms=0.5, duty_percent=2, memory_limit_mb=1)
    tally = Tally(daemon)
    script = f"""
        import ctypes as c, sys, threading
        sys.path.insert(0, {str(ROOT / "client/python")!r})
        import clq
        def cancel_midway():
            with clq.Connection() as conn:
                while not (jobs := [job for job in conn.jobs() if job["progress"] > 0.1]):
                    time.sleep(0.005)
                os.system(f"{BUILD}/bin/clq cancel {{jobs[0]['job']}}")
        threading.Thread(target=cancel_midway, daemon=True).start()
        n = 600
        a, out = np.ones((n, n)), np.ones((n, n))
        at, one = (lambda array: c.c_void_p(array.ctypes.data)), c.c_double(1)
        c.CDLL(None).cblas_dgemm(101, 111, 111, n, n, n, one, at(a), n, at(a), n, one, at(out), n)
        assert np.all(out == n + 1)
    """
    [warning] = python(daemon, script).stderr.splitlines()
    assert "cancelled" in warning and "using the host's BLAS" in warning
    assert (tally["jobs_cancelled"], tally["jobs_done"]) == (1, 0)


def test_a_daemon_that_starts_later_is_used(daemon, sandbox):
    tally = Tally(daemon)
    script = f"""
        check(7, 7, 7)
        os.symlink({str(daemon.socket)!r}, os.environ["CLQ_SOCKET"])
        while "memfd:clq" not in open("/proc/self/maps").read():
            time.sleep(0.05)
            check(7, 7, 7)
    """
    assert len(python(sandbox, script).stderr.splitlines()) == 1
    assert tally["jobs_done"] == 1


def link_product(place, *flags):
    libs = [f"-L{LIBRARY.parent}", f"-Wl,-rpath,{LIBRARY.parent}", "-lclq-blas"]
    place.run("cc", "-D_GNU_SOURCE", PROGRAMS / "product.c", "-o", "product", *flags, *libs)
    return place.dir / "product"


def test_a_program_linked_with_no_other_blas(daemon, sandbox):
    program = link_product(sandbox)
    tally = Tally(daemon)
    assert daemon.run(program).stderr == f"product: {PRODUCT}\n"
    assert tally["jobs_done"] == 0

    # With the system's BLAS hidden, even a small call must go to the daemon.
    for name in ("libblas.so.3", "libopenblas.so.0"):
        (sandbox.dir / name).touch()
    hidden = {"LD_LIBRARY_PATH": sandbox.dir}
    assert daemon.run(program, env=hidden).stderr == f"product: {PRODUCT}\n"
    assert tally["jobs_done"] == 1
    refused = daemon.run(program, env={**hidden, "BAD_LDC": 1}, status=1)
    assert "argument 13 of DGEMM" in refused.stderr
    assert "no BLAS on the host" in sandbox.run(program, env=hidden, status=-6).stderr


def test_preloading_into_the_daemon_does_no_harm(start_daemon, sandbox):
    # It stands for a driver that calls GEMM, in each of the daemon's processes.
    caller = link_product(sandbox, "-shared", "-fPIC")
    # With an empty cache, PoCL also starts a linker, which inherits both.
    env = {"LD_PRELOAD": f"{LIBRARY} {caller}", "POCL_CACHE_DIR": sandbox.dir / "cache"}
    daemon = start_daemon(env=EVERY_CALL | env)
    tally = Tally(daemon)
    assert python(daemon, "check(7, 7, 7)").stderr.count("libclq-blas") == 0
    assert tally["jobs_done"] == 1
    assert daemon.log().count(f"clqd: {PRODUCT}") >= 3
    assert "libclq-blas" not in daemon.log()


def test_only_the_routines_are_exported(sandbox):
    blas = [t + name for name in ("gemm", "syrk", "trsm") for t in "sdcz"] + ["cherk", "zherk"]
    names = [f"{name}_" for name in blas] + [f"cblas_{name}" for name in blas]
    names += [f"{t}{name}_" for name in "getrf getrs getri gesv potrf".split() for t in "sdcz"]
    symbols = sandbox.run("nm", "-D", "--defined-only", "-j", LIBRARY).stdout.split()
    assert set(symbols) == {
        a + name + z for a in ("", "scipy_") for name in names for z in ("", "64_")
    } | {f"{a}{t}copy_64_" for a in ("", "scipy_") for t in "sdcz"}


def test_scalapack_on_two_ranks_shares_the_daemon(daemon, sandbox):
    sandbox.run("gfortran", "-O2", PROGRAMS / "pdgemm.f90", "-o", "pdgemm", "-lscalapack-openmpi")
    tally = Tally(daemon)
    local = "--mca plm isolated --mca pml ob1 --mca btl self,vader --oversubscribe --bind-to none"
    exports = ["-x", f"LD_PRELOAD={LIBRARY}", "-x", "CLQ_BLAS_MIN_FLOPS=1e6"]
    command = ["mpirun.openmpi", "--allow-run-as-root", *local.split(), "-n", 2, *exports]
    result = daemon.run(*command, sandbox.dir / "pdgemm")
    counts = re.findall(r"rank \d: (\d+) elements are right", result.stdout)
    assert len(counts) == 2 and sum(map(int, counts)) == 600**2
    assert "libclq-blas" not in result.stderr
    assert tally["device_flops"] == 2 * 600**3
