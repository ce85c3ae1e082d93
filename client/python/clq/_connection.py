"""A connection to clqd."""

import ctypes
import json
import math
import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Literal, ParamSpec

import numpy as np
import numpy.typing as npt

from . import _abi, _descriptors
from ._abi import call
from ._descriptors import PerAxis
from ._handle import Handle
from ._job import Job
from ._tensor import DTYPES, Array, Buffer, as_input, check_output, describe, shared_buffer

P = ParamSpec("P")


def _waiting(submit: Callable[P, Job]) -> Callable[P, Array]:
    def run(*args: P.args, **kwargs: P.kwargs) -> Array:
        job = submit(*args, **kwargs)
        try:
            return job.wait()
        finally:
            job._close()  # cancels it, if the wait was interrupted

    run.__doc__ = f"Calls {submit.__name__}, waits, and returns the output."
    run.__wrapped__ = submit  # type: ignore[attr-defined]
    return run


class Connection:
    """Connects to `path`, else $CLQ_SOCKET, else the system's socket, else the user's.

    Operands are any NumPy arrays. Views of those that zeros() and array() made reach the daemon
    with no copy. Without `out`, the result is a new ordinary array. Every operation also takes
    `device`, `label`, `priority` (low, normal or high), `budget_ms` and `verify`.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._handle = Handle(None if path is None else os.fsencode(path))
        self._jobs: weakref.WeakSet[Job] = weakref.WeakSet()
        self._release = weakref.finalize(self, self._handle.release)

    def close(self) -> None:
        """Cancels the jobs. Shared arrays stay valid; the socket closes with the last of them."""
        self._handle.closed = True
        for job in list(self._jobs):
            job._close()
        self._release()

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def zeros(
        self,
        shape: int | Sequence[int],
        dtype: npt.DTypeLike = float,
        order: Literal["C", "F"] = "C",
    ) -> Array:
        """An array in memory that the daemon shares."""
        like = np.broadcast_to(np.zeros((), dtype), shape)  # NumPy judges the shape
        memory = np.asarray(Buffer(self._handle, math.prod(like.shape) * like.itemsize))
        return memory.view(like.dtype).reshape(like.shape, order=order)

    def array(
        self, values: npt.ArrayLike, dtype: npt.DTypeLike = None, order: Literal["C", "F"] = "C"
    ) -> Array:
        """A copy of `values` in memory that the daemon shares."""
        source = np.asarray(values, dtype)
        shared = self.zeros(source.shape, source.dtype.newbyteorder("="), order)
        shared[...] = source
        return shared

    def keep(self, array: Array) -> None:
        """Promises not to write to a shared array, or another view of its memory, until `changed`.

        The device may then keep its copy from job to job.
        """
        with self._handle.use():
            _abi.library().clq_buffer_keep(shared_buffer(array, self._handle).pointer)

    def changed(self, array: Array) -> None:
        """Ends the promise of `keep`."""
        with self._handle.use():
            _abi.library().clq_buffer_changed(shared_buffer(array, self._handle).pointer)

    def submit_matmul(
        self,
        a: npt.ArrayLike,
        b: npt.ArrayLike,
        c: npt.ArrayLike | None = None,
        *,
        alpha: complex = 1,
        beta: complex | None = None,
        conj_a: bool = False,
        conj_b: bool = False,
        out: Array | None = None,
        **options: Any,
    ) -> Job:
        """alpha * a @ b + beta * c. beta is 1 if c is given, else 0. c may be out."""
        beta = int(c is not None) if beta is None else beta
        desc = _descriptors.gemm(alpha, beta, conj_a, conj_b)
        return self._submit("gemm", desc, {"a": a, "b": b, "c": c}, out, options)

    def submit_conv(
        self,
        x: npt.ArrayLike,
        w: npt.ArrayLike,
        bias: npt.ArrayLike | None = None,
        *,
        stride: PerAxis = 1,
        pad: PerAxis | str = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        relu: bool = False,
        boundary: str = "zero",
        steps: int = 1,
        out: Array | None = None,
        **options: Any,
    ) -> Job:
        """Cross-correlates x (N,C,spatial) with w (O,C/groups,spatial) over 1 to 3 axes.

        `pad` is also "same", or all the starts and then all the ends. `boundary` is zero, wrap or
        edge. Each of `steps` after the first takes the last output as its x.
        """
        desc = _descriptors.conv(np.ndim(x), stride, pad, dilation, groups, relu, boundary, steps)
        return self._submit("conv", desc, {"x": x, "w": w, "bias": bias}, out, options)

    def submit_reduce(
        self,
        kind: str,
        x: npt.ArrayLike,
        axis: PerAxis | None = None,
        *,
        keepdims: bool = False,
        ddof: float = 0,
        out: Array | None = None,
        **options: Any,
    ) -> Job:
        """kind: sum mean var std prod min max argmin argmax norm1 norm2 sumsq logsumexp."""
        desc = _descriptors.reduce(kind, axis, keepdims, ddof)
        return self._submit("reduce", desc, {"x": x}, out, options)

    matmul = _waiting(submit_matmul)
    conv = _waiting(submit_conv)
    reduce = _waiting(submit_reduce)

    def _submit(
        self,
        op: str,
        desc: _abi.Descriptor,
        inputs: dict[str, npt.ArrayLike | None],
        out: Array | None,
        options: dict[str, Any],
    ) -> Job:
        job_options = _descriptors.job_options(**options)
        arrays = {name: as_input(value) for name, value in inputs.items() if value is not None}
        for name, array in arrays.items():
            setattr(desc, name, describe(name, array, self._handle))
        if out is None:
            result = _abi.Tensor()
            call(f"{op}_result", ctypes.byref(desc), ctypes.byref(result))
            out = np.empty(result.shape[: result.rank], DTYPES[result.dtype])
        check_output(out)
        desc.out = describe("out", out, self._handle)
        pointer = ctypes.c_void_p()
        with self._handle.use() as conn:
            call(f"submit_{op}", conn, *map(ctypes.byref, (desc, job_options, pointer)))
            self._handle.retain()
            job = Job(self._handle, pointer, [*arrays.values(), out])
            self._jobs.add(job)
        return job

    def query(self, topic: str) -> str:
        """A report, as the daemon wrote it: devices, jobs, trace or metrics."""
        answer = ctypes.c_char_p()
        with self._handle.use() as conn:
            call("query", conn, topic.encode(), ctypes.byref(answer))
        return _abi.take_text(answer)

    def devices(self) -> list[dict[str, Any]]:
        return list(json.loads(self.query("devices")))

    def jobs(self) -> list[dict[str, Any]]:
        return list(json.loads(self.query("jobs")))
