"""clq.h, as ctypes sees it."""

import ctypes as c
import enum
import functools
import os
from typing import Any

SONAME = "libclq-client.so.0"
MAX_RANK = 8
MAX_CONV_AXES = 3
MAX_RUN_AXES = 3


class Code(enum.IntEnum):
    """Why a call failed: the CLQ_E* codes."""

    EINVAL = -1
    ERANGE = -2
    ENOMEM = -3
    ENODAEMON = -4
    EDENIED = -5
    EPROTO = -6
    ENODEVICE = -7
    EDEVICE = -8
    EBUILD = -9
    ECANCELLED = -10
    ELIMIT = -11
    ETIMEDOUT = -12
    ENOTFOUND = -13
    EVERIFY = -14
    ESYSTEM = -15


class Error(Exception):
    """A failure. `code` compares with Code; `log` is what a job had to add, such as a build log."""

    def __init__(self, code: int, message: str, log: str = "") -> None:
        super().__init__(code, message, log)
        self.code = code
        self.log = log

    def __str__(self) -> str:
        return str(self.args[1])


class ErrorStruct(c.Structure):
    _fields_ = [("code", c.c_int32), ("message", c.c_char * 508)]


class Tensor(c.Structure):
    _fields_ = [
        ("buffer", c.c_void_p),
        ("data", c.c_void_p),
        ("offset", c.c_int64),
        ("dtype", c.c_uint32),
        ("rank", c.c_uint32),
        ("shape", c.c_int64 * MAX_RANK),
        ("strides", c.c_int64 * MAX_RANK),
    ]


class Scalar(c.Structure):
    _fields_ = [("re", c.c_double), ("im", c.c_double)]


class Descriptor(c.Structure):
    """A struct that begins with its size."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(size=c.sizeof(self), **fields)


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class GemmDesc(Descriptor):
    _fields_ = [
        *_fields(c.c_uint32, "size flags"),
        *_fields(Tensor, "a b c out"),
        *_fields(c.POINTER(Scalar), "alpha beta"),
    ]


class ConvDesc(Descriptor):
    _fields_ = [
        *_fields(c.c_uint32, "size flags"),
        *_fields(Tensor, "x w bias out"),
        *_fields(c.c_int64 * MAX_CONV_AXES, "stride dilation pad_begin pad_end"),
        ("groups", c.c_int64),
        *_fields(c.c_uint32, "boundary steps"),
    ]


class ReduceDesc(Descriptor):
    _fields_ = [
        *_fields(c.c_uint32, "size flags"),
        *_fields(Tensor, "x out"),
        *_fields(c.c_uint32, "kind axis_count"),
        ("axes", c.c_int32 * MAX_RANK),
        ("ddof", c.c_double),
    ]


class Link(c.Structure):
    _fields_ = [*_fields(c.c_uint32, "op flags"), ("desc", c.c_void_p)]


class Arg(c.Structure):
    _fields_ = [
        *_fields(c.c_uint32, "kind reserved"),
        ("data", c.c_void_p),
        ("bytes", c.c_uint64),
        ("type", c.c_char_p),
    ]


class RunDesc(Descriptor):
    _fields_ = [
        *_fields(c.c_uint32, "size flags"),
        *_fields(c.c_char_p, "source file_name kernel"),
        ("args", c.POINTER(Arg)),
        *_fields(c.c_uint32, "arg_count rank"),
        *_fields(c.c_uint64 * MAX_RUN_AXES, "global_size local_size"),
        ("steps", c.c_uint64),
    ]


class JobOptions(Descriptor):
    _fields_ = [
        *_fields(c.c_uint32, "size flags"),
        *_fields(c.c_char_p, "device label"),
        ("budget_ns", c.c_uint64),
        ("priority", c.c_int32),
        ("reserved", c.c_uint32),
    ]


class JobInfo(Descriptor):
    _fields_ = [
        *_fields(c.c_uint32, "size state"),
        ("id", c.c_uint64),
        ("progress", c.c_double),
        *_fields(c.c_uint64, "budget_ns slices over_budget longest_slice_ns floor_ns retries"),
        *_fields(c.c_uint64, "queued_ns run_ns kernel_ns transfer_ns"),
        *_fields(c.c_uint64, "uploaded_bytes downloaded_bytes"),
        ("device", c.c_char * 128),
        ("rung", c.c_char * 16),
    ]


_P = c.c_void_p
# Name without clq_: the result, then the parameters.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "connect": (c.c_int, c.c_char_p, _P, _P),
    "disconnect": (None, _P),
    "dispatch": (c.c_int, _P, _P),
    "buffer_create": (c.c_int, _P, c.c_uint64, _P, _P),
    "buffer_destroy": (None, _P),
    "buffer_data": (_P, _P),
    "buffer_keep": (None, _P),
    "buffer_changed": (None, _P),
    "submit_chain": (c.c_int, _P, _P, c.c_uint32, c.c_uint64, _P, _P, _P),
    "job_wait": (c.c_int, _P, c.c_int, _P),
    "job_info": (None, _P, _P),
    "job_log": (c.c_char_p, _P),
    "job_cancel": (c.c_int, _P, _P),
    "job_destroy": (None, _P),
    "query": (c.c_int, _P, c.c_char_p, _P, _P),
    **{f"{op}_result": (c.c_int, _P, _P, _P) for op in ("gemm", "conv", "reduce")},
    **{f"submit_{op}": (c.c_int, _P, _P, _P, _P, _P) for op in ("gemm", "conv", "reduce", "run")},
}


@functools.cache
def library() -> c.CDLL:
    """libclq-client: the file that $CLQ_LIBRARY names, else the wheel's own, else the system's."""
    bundled = os.path.join(os.path.dirname(__file__), SONAME)
    loaded = c.CDLL(
        os.environ.get("CLQ_LIBRARY") or (bundled if os.path.exists(bundled) else SONAME)
    )
    for name, (result, *parameters) in _PROTOTYPES.items():
        if function := getattr(loaded, f"clq_{name}", None):  # an older library lacks some
            function.restype, function.argtypes = result, parameters
    return loaded


def text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def call(name: str, *arguments: Any) -> None:
    """Calls a function whose last parameter is a clq_error, and raises that."""
    error = ErrorStruct()
    code = getattr(library(), f"clq_{name}")(*arguments, c.byref(error))
    if code:
        raise Error(code, text(error.message))


def take_text(pointer: c.c_char_p) -> str:
    """Frees a string that the library allocated, and returns what it said."""
    result = text(pointer.value or b"")
    c.CDLL(None).free(pointer)
    return result
