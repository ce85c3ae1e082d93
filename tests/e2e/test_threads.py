"""One connection among threads and across fork, from C++: see programs/threads.cpp."""

import subprocess

import pytest

from support import BUILD, ROOT, wait_until

INCLUDE = f"-I{ROOT}/client/include"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    built = tmp_path_factory.mktemp("threads") / "threads"
    source, library = ROOT / "tests/e2e/programs/threads.cpp", BUILD / "lib/libclq-client.a"
    command = ["c++", "-std=c++11", *STRICT, INCLUDE, source, library, "-pthread", "-o", built]
    subprocess.run(command, check=True)
    return built


def test_the_header_is_c99():
    header = ROOT / "client/include/clq.h"
    subprocess.run(["cc", "-std=c99", *STRICT, "-fsyntax-only", header], check=True)


@pytest.mark.parametrize("scenario", ["crowd", "cancel", "interrupt", "fork_child", "fork_holder"])
def test_scenario(start_daemon, program, scenario):
    result = start_daemon().run(program, scenario)
    assert not result.stdout and not result.stderr


def test_waiting_threads_all_outlive_the_daemon(start_daemon, program):
    daemon = start_daemon()
    daemon.clq("pause")
    with subprocess.Popen([program, "crowd"], env=daemon.env) as process:
        try:
            wait_until(lambda: len(daemon.clq_json("jobs")) == 8)
            daemon.kill()
            daemon.start()
            assert process.wait(timeout=120) == 0
        finally:
            process.kill()
