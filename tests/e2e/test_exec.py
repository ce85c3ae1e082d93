"""`clq exec`: what an unchanged program sees, what is cut, and what the command tells."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import BUILD, CLQ, judges, wait_until
from support.unchanged import UNCHANGED, exec_report, kernel_rows, seen_in

OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
INVALID_WORK_GROUP_SIZE = -54
SCENARIOS = """work_items open_local_size images_and_local_memory arguments_at_the_enqueue
    queues_that_wait_for_each_other out_of_order threads_and_contexts events queries errors linked
    failed_wait buffer_transfers image_transfers speak relay cached_binary sudden_cost
    sudden_cost_in_a_part own_index""".split()


@pytest.fixture(scope="module")
def both(daemon, tmp_path_factory):
    """Every scenario bare, and then with a budget that forces cuts."""
    bare = daemon.run(*UNCHANGED, *SCENARIOS, cwd=tmp_path_factory.mktemp("bare"))
    cut, report = exec_report(
        daemon, "--budget-ms", 1, "--", *UNCHANGED, *SCENARIOS, cwd=tmp_path_factory.mktemp("cut")
    )
    return bare, cut, report


# One test, since each process of a parallel run would otherwise run the programs again.
def test_a_program_sees_what_it_would_have_seen_and_its_long_commands_are_cut(both):
    bare, cut, report = both
    assert list(seen_in(bare)) == SCENARIOS
    assert seen_in(cut) == seen_in(bare)
    assert all(seen_in(cut)["events"].values()) and all(seen_in(cut)["errors"])
    assert sorted(cut.stdout.splitlines()) == sorted(bare.stdout.splitlines())

    rows = kernel_rows(report)
    for name in ("identify", "advance", "blur", "linked", "speak", "cached"):
        assert rows[name]["slices"] > 2 * rows[name]["launches"] and "uncut" not in rows[name]
    assert report["transfers"]["slices"] > 40
    # Ten launches are short. Only the last, which is 4000 times slower, can make so many.
    for name in ("advance_by_table", "by_part"):
        assert rows[name]["launches"] == 11 and rows[name]["slices"] > 150, name
    assert report["launches"] == sum(row["launches"] for row in rows.values())
    assert report["budget_ms"] == 1

    assert (rows["relay"]["launches"], rows["relay"]["slices"]) == (2, 2)
    assert cut.stderr.count(f"clq: kernel relay runs whole: {rows['relay']['uncut']}\n") == 1
    assert "wait for each other" in rows["relay"]["uncut"]
    assert "work-item functions rewritten" in rows["own_index"]["uncut"]


def test_a_failed_launch_may_be_forgotten_before_its_gate_opens(daemon):
    command = *UNCHANGED, "failed_and_forgotten"
    poisoned = {"MALLOC_PERTURB_": 165, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    cut, _ = exec_report(daemon, "--budget-ms", 1, "--", *command, env=poisoned)
    assert seen_in(cut) == seen_in(daemon.run(*command))
    assert seen_in(cut)["failed_and_forgotten"][0] == [True] * 40


@pytest.mark.skipif(not OCLGRIND.exists(), reason="PoCL has no short work-groups")
def test_a_range_with_short_last_groups_is_cut_with_the_same_bytes(daemon):
    command, env = (*UNCHANGED, "short_last_groups"), {"OCL_ICD_VENDORS": OCLGRIND}
    cut, report = exec_report(daemon, "--budget-ms", 0.01, "--", *command, env=env)
    assert seen_in(cut) == seen_in(daemon.run(*command, env=env))
    assert seen_in(cut)["short_last_groups"][1] == INVALID_WORK_GROUP_SIZE
    row = kernel_rows(report)["identify"]
    # An uncut launch would be one slice, and a cut one has at least one for each shape of group.
    assert "uncut" not in row and row["launches"] == 6 and row["slices"] >= 19


def test_a_binary_is_cut_only_if_its_twin_was_saved_whole(daemon, tmp_path):
    env = {"XDG_CACHE_HOME": tmp_path / "cache"}
    twice = " ".join(map(str, [*UNCHANGED, "cached_binary"]))

    def cached_row(script):
        done, report = exec_report(daemon, "--", "sh", "-c", script, cwd=tmp_path, env=env)
        return seen_in(done), report["processes"], kernel_rows(report)["cached"]

    seen, processes, row = cached_row(f"{twice} && {twice}")
    assert (processes, row["launches"], "uncut" in row) == (2, 2, False) and row["slices"] > 10

    (twin,) = (tmp_path / "cache/clq/twins").iterdir()
    twin.write_bytes(twin.read_bytes()[:-1])
    again, _, row = cached_row(twice)
    assert (again, row["slices"]) == (seen, 1) and "binary" in row["uncut"]


def test_some_of_pyopencls_own_tests_pass(daemon):
    reports = []

    def run(*command, env):
        done, report = exec_report(daemon, "--budget-ms", 0.05, "--", *command, env=env)
        reports.append(report)
        return done

    tests = "test_algorithm.py::test_arange", "test_enqueue_copy.py"
    outcomes = judges.pyopencl_tests(run, *(f"{judges.PYOPENCL_TESTS}/{test}" for test in tests))
    assert len(outcomes) >= len(tests) and set(outcomes.values()) <= {"PASSED", "XFAIL"}
    assert reports[0]["slices"] > 2 * reports[0]["launches"] > 0


def test_a_device_that_runs_in_the_callers_thread_is_cut_too(start_daemon):
    daemon = start_daemon(env={"POCL_DEVICES": "basic"}, budget_ms=1)
    done, report = exec_report(daemon, "--", *UNCHANGED, "events", timeout=60)
    assert all(seen_in(done)["events"].values()) and report["slices"] > 100


def test_a_program_may_exit_with_work_undone(daemon):
    daemon.clq("exec", "--", *UNCHANGED, "leave_work_behind", status=5)


def test_whole_names_kernels_that_are_not_to_be_cut(daemon):
    _, report = exec_report(daemon, "--whole", "x,speak", "--", *UNCHANGED, "speak")
    (row,) = report["kernels"]
    assert row["slices"] == 1 and "--whole" in row["uncut"] and row["longest_slice_ms"] > 0


def test_the_layer_works_by_itself_and_with_no_daemon(sandbox):
    env = {"OPENCL_LAYERS": BUILD / "lib/libclq-layer.so", "CLQ_EXEC_BUDGET_MS": "2"}
    done = sandbox.run(*UNCHANGED, "speak", env={**env, "CLQ_EXEC_PRIORITY": "\x1b[1m"})
    assert done.stdout.count("of 1024\n") == 11
    bad_priority, alone = done.stderr.splitlines()
    assert bad_priority.endswith('not "?[1m"')
    assert "no daemon" in alone and "slicing at 2 ms" in alone


def test_it_says_when_the_layer_was_never_loaded(daemon):
    done, report = exec_report(daemon, "--", "echo", "--label")
    assert done.stdout == "--label\n" and "never loaded" in done.stderr
    assert (report["launches"], report["kernels"], report["processes"]) == (0, [], 0)
    assert report["budget_ms"] == daemon.devices()[0]["budget_ms"]


def test_a_loader_that_ignores_layers_is_passed_over(daemon, tmp_path):
    (tmp_path / "old.c").write_text("int clGetPlatformIDs() { return -1001; }")
    daemon.run("cc", "-shared", "-o", "libOpenCL.so.1", "old.c", cwd=tmp_path)
    script = """import ctypes as c
print(c.CDLL("libOpenCL.so.1").clGetPlatformIDs(0, None, c.byref(c.c_uint())))"""
    command, env = (sys.executable, "-c", script), {"LD_LIBRARY_PATH": tmp_path}
    assert daemon.run(*command, env=env).stdout == "-1001\n"
    done = daemon.clq("exec", "--", *command, env=env)
    assert (done.stdout, done.stderr) == ("0\n", "")


def test_blas_preloads_that_library_too(daemon):
    assert "libclq-blas" in daemon.clq("exec", "--blas", "cat", "/proc/self/maps").stdout


@pytest.mark.parametrize(("script", "status"), [("exit 42", 42), ("kill -9 $$", -9)])
def test_the_exit_status_is_the_programs(daemon, tmp_path, script, status):
    daemon.clq("exec", "--", "sh", "-c", script, status=status, env={"TMPDIR": tmp_path})
    assert not os.listdir(tmp_path)


def test_a_signal_is_passed_on(daemon, tmp_path):
    script = "trap 'exit 7' TERM; touch began; while :; do sleep 0.01; done"
    command = [CLQ, "exec", "--report", "r.json", "--", "sh", "-c", script]
    with subprocess.Popen(command, env=daemon.env, cwd=tmp_path) as process:
        wait_until((tmp_path / "began").exists)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 7 and json.loads((tmp_path / "r.json").read_text())


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "needs PROGRAM"),
        (["--", "no-such-program"], 2, "cannot run no-such-program: No such file"),
        (["--budget-ms", "0", "--", "touch", "ran"], 2, "above 0"),
        (["--report", "missing/r.json", "--", "touch", "ran"], None, "r.json"),
        (["--socket", "missing.sock", "--", "touch", "ran"], 3, "missing.sock"),
    ],
)
def test_bad_usage_is_refused_before_the_program_runs(daemon, tmp_path, words, status, message):
    done = daemon.clq("exec", *words, status=status, cwd=tmp_path)
    assert done.returncode and message in done.stderr and not os.listdir(tmp_path)
