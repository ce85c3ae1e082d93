"""Fixtures for every end-to-end test. docs/testing.md describes them."""

import contextlib
import os
import signal

import pytest

pytest.register_assert_rewrite("support")

import support  # noqa: E402, F401 (it makes `clq` importable)
from support.daemon import Daemon, Sandbox  # noqa: E402

TIME_LIMIT_S = int(os.environ.get("CLQ_TEST_TIME_LIMIT", "300"))


@pytest.fixture(autouse=True)
def time_limit():
    """A job that never ends fails its test, and the run goes on."""

    def expire(*_):
        signal.alarm(10)  # the clean-up may be stuck too
        pytest.fail(f"not finished after {TIME_LIMIT_S} s")

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(TIME_LIMIT_S)
    yield
    signal.alarm(0)


@pytest.fixture
def sandbox():
    """A place to run `clq` with no daemon behind its socket."""
    with Sandbox() as place:
        yield place


@pytest.fixture
def start_daemon():
    """Starts daemons for this test alone; it takes Daemon's arguments. Failures show their logs."""
    with contextlib.ExitStack() as stack:

        def start(*args, **kwargs):
            started = stack.enter_context(Daemon(*args, **kwargs))
            stack.callback(lambda: print(started.log()[-8000:]))
            return started

        yield start


@pytest.fixture(scope="session")
def daemon():
    """A daemon with the default settings that many tests share: do not pause, reload or kill it."""
    with Daemon() as shared:
        yield shared


@pytest.fixture
def conn(daemon):
    with daemon.connect() as connection:
        yield connection
