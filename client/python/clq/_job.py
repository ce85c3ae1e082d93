"""A job that has been submitted."""

import contextlib
import ctypes
import dataclasses
import math
import time
import weakref

from . import _abi
from ._abi import Code, Error, call, library, text
from ._handle import Handle
from ._tensor import Array

_STATES = ("queued", "running", "done", "failed", "cancelled")
# Other threads get the connection this often while one of them waits.
_WAIT_STEP_S = 0.02


@dataclasses.dataclass(frozen=True)
class JobInfo:
    """struct clq_job_info; `state` is queued, running, done, failed or cancelled."""

    state: str
    id: int
    progress: float
    budget_ns: int
    slices: int
    over_budget: int
    longest_slice_ns: int
    floor_ns: int
    retries: int
    queued_ns: int
    run_ns: int
    kernel_ns: int
    transfer_ns: int
    uploaded_bytes: int
    downloaded_bytes: int
    device: str
    rung: str


def _destroy(pointer: ctypes.c_void_p, arrays: list[Array]) -> None:
    library().clq_job_destroy(pointer)
    arrays.clear()  # until now the library may have written to the output


class Job:
    """The future that the submit methods return. Dropping an unfinished job cancels it."""

    def __init__(self, handle: Handle, pointer: ctypes.c_void_p, arrays: list[Array]) -> None:
        self._handle = handle
        self._pointer = pointer
        self._out = arrays[-1]
        self._close = weakref.finalize(self, handle.release, lambda: _destroy(pointer, arrays))

    def wait(self, timeout: float | None = None) -> Array:
        """Returns the output, or raises the job's Error; after `timeout` seconds, ETIMEDOUT.

        A KeyboardInterrupt cancels the job.
        """
        try:
            return self._wait_until(time.monotonic() + (math.inf if timeout is None else timeout))
        except KeyboardInterrupt:
            with contextlib.suppress(Error):
                self.cancel()
            raise

    def _finish(self) -> Array:
        """Waits for a job that nobody else holds, and leaves nothing running whatever happens."""
        try:
            return self.wait()
        finally:
            self._close()

    def _wait_until(self, deadline: float) -> Array:
        while True:
            step_s = min(max(deadline - time.monotonic(), 0), _WAIT_STEP_S)
            try:
                self._wait_once(math.ceil(step_s * 1000))
                return self._out
            except Error as error:
                if error.code != Code.ETIMEDOUT or time.monotonic() >= deadline:
                    raise

    def _wait_once(self, timeout_ms: int) -> None:
        with self._handle.use():
            try:
                call("job_wait", self._pointer, timeout_ms)
            except Error as error:
                error.log = text(library().clq_job_log(self._pointer))
                raise

    def cancel(self) -> None:
        """Asks for the job to stop at the next slice. wait() tells how it ended."""
        with self._handle.use():
            call("job_cancel", self._pointer)

    def info(self) -> JobInfo:
        """The latest that the daemon has said about the job."""
        raw = _abi.JobInfo()
        with self._handle.use() as conn:
            library().clq_job_info(self._pointer, ctypes.byref(raw))
            if _STATES[raw.state] in ("queued", "running"):
                call("dispatch", conn)
                library().clq_job_info(self._pointer, ctypes.byref(raw))
        fields = {field.name: getattr(raw, field.name) for field in dataclasses.fields(JobInfo)}
        fields.update(state=_STATES[raw.state], device=text(raw.device), rung=text(raw.rung))
        return JobInfo(**fields)

    def done(self) -> bool:
        """Whether the job has ended, in any way, so that wait() will not block."""
        return self.info().state not in ("queued", "running")

    def progress(self) -> float:
        """From 0 to 1."""
        return self.info().progress
