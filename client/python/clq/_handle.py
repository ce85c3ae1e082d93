"""The lifetime of a clq_conn, which its buffers and jobs must not outlive."""

import collections
import contextlib
import ctypes
import os
import threading
from collections.abc import Callable, Iterator

from ._abi import Code, Error, call, library


class Handle:
    """Owns a clq_conn, and lets one thread at a time use it."""

    def __init__(self, path: bytes | None) -> None:
        self._pointer = ctypes.c_void_p()
        call("connect", path, ctypes.byref(self._pointer))
        self._lock = threading.Lock()
        self._pid = os.getpid()
        self._owners = 1  # the Connection, and each buffer and job
        self._releases: collections.deque[Callable[[], object]] = collections.deque()
        self.closed = False

    @contextlib.contextmanager
    def use(self) -> Iterator[ctypes.c_void_p]:
        # Checked first: the fork may have copied the lock while another thread held it.
        if os.getpid() != self._pid:
            raise Error(Code.EINVAL, "the connection belongs to the parent of this process")
        try:
            with self._lock:
                if self.closed:
                    raise Error(Code.EINVAL, "the connection is closed")
                yield self._pointer
        finally:
            self._drain()

    def retain(self) -> None:
        """Adds an owner. Call it inside use()."""
        self._owners += 1

    def release(self, destroy: Callable[[], object] = lambda: None) -> None:
        """Removes an owner. The garbage collector calls this at any moment, so it never waits."""
        # A forked child shares the socket, and must not cancel its parent's jobs on the way out.
        if os.getpid() == self._pid:
            self._releases.append(destroy)
            self._drain()

    def _drain(self) -> None:
        while self._releases and self._lock.acquire(blocking=False):
            try:
                while self._releases:
                    self._releases.popleft()()
                    self._owners -= 1
                    if self._owners == 0:
                        library().clq_disconnect(self._pointer)
            finally:
                self._lock.release()
