"""What the end-to-end tests, the soak and the benchmarks share.

Importing this puts the checkout's `clq` package on the path and points it at the build's library.
"""

import contextlib
import os
import re
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = (ROOT / os.environ.get("CLQ_BUILD", "build")).resolve()
CLQD = BUILD / "bin/clqd"
CLQ = BUILD / "bin/clq"

sys.path.insert(0, str(ROOT / "client/python"))
os.environ.setdefault("CLQ_LIBRARY", str(BUILD / "lib/libclq-client.so"))


def memory_bytes(pid, field="RssAnon"):
    status = Path(f"/proc/{pid}/status").read_text()
    if not (found := re.search(rf"{field}:\s*(\d+) kB", status)):
        raise ProcessLookupError(f"process {pid} is exiting")
    return int(found[1]) * 1024


@contextlib.contextmanager
def acting_as(uid, groups):
    """For root. A connection keeps the identity that it was made with."""
    with contextlib.ExitStack() as undo:
        undo.callback(os.setgroups, os.getgroups())
        undo.callback(os.setegid, os.getegid())
        undo.callback(os.seteuid, 0)
        os.setgroups(groups)
        os.setegid(uid)
        os.seteuid(uid)
        yield


def wait_until(condition, timeout=60, interval=0.01):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(interval)
    return value


def _stat_fields(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def process_state(pid):
    """The letter that `ps` shows."""
    return _stat_fields(pid)[0]


def cpu_seconds(*pids):
    fields = map(_stat_fields, pids)
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")
