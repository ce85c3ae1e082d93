"""Several operations as one job."""

import ctypes
import inspect
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

import numpy as np

from . import _operations
from ._convert import Array
from ._header import C
from ._job import Job
from ._kernel import Defines, Path, Sizes, Vector, describe_run
from ._library import Code, Error
from ._operations import Request
from ._tensor import buffer_of, describe

if TYPE_CHECKING:
    from ._connection import Connection

P = ParamSpec("P")

_MOST_MARKED_ELEMENTS = 1 << 16
# Its bits are irregular, so that it stays far beyond any real index when it is multiplied.
_NO_INDEX = -0x61C8864680B583EB
_MOST_INDEX = 2**48
_OPERANDS = {"a", "b", "c", "x", "w", "bias", "out"}


def _linking(operation: Callable[P, Request]) -> Callable[Concatenate["Chain", P], Array]:
    signature = inspect.signature(operation)

    def link(self: "Chain", /, *args: P.args, **kwargs: P.kwargs) -> Array:
        factors = self._factors_take(kwargs) if "alpha" in signature.parameters else {}
        self._check_parameters(signature.bind(*args, **kwargs).arguments)
        request = operation(*args, **kwargs)
        for name, array in factors.items():
            tensor = describe(name, array, self._conn._handle)
            setattr(request.desc, name, None)
            setattr(request.desc, f"{name}_from", ctypes.pointer(tensor))
            self._arrays.insert(0, array)
        return self._append(request, **request.options)

    _operations.document_method(link, operation)
    return link


class Chain:
    """Operations that run in order, with their outputs kept on the device between them.

    Made by Connection.chain(). A link's operands are shared arrays. Each operation adds a link and
    returns its output, which the run fills in. Later links can read it, also as alpha or beta.
    With `intermediate=True` it is only for later links, and may never reach the host.
    """

    def __init__(self, conn: "Connection") -> None:
        self._conn = conn
        self._links: list[tuple[int, int, Any]] = []
        self._packed = (C.link * 0)()  # the links, as of the last submit
        self._arrays: list[Array] = []  # the last is the last link's output
        self._has_indices = False

    matmul = _linking(_operations.matmul)
    conv = _linking(_operations.conv)
    pool = _linking(_operations.pool)
    reduce = _linking(_operations.reduce)
    map = _linking(_operations.map)
    solve = _linking(_operations.solve)
    inv = _linking(_operations.inv)
    cholesky = _linking(_operations.cholesky)

    def run_kernel(
        self,
        /,
        source: str,
        name: str,
        *args: Any,
        global_size: Sizes,
        local_size: Sizes = (),
        steps: int = 0,
        lockstep: bool = False,
        file_name: str = "source",
        defines: Defines = (),
        include_dirs: Iterable[Path] = (),
        intermediate: bool = False,
    ) -> Array:
        """Adds your own kernel, as Connection.submit_run takes it. Returns its last output."""
        for number, value in enumerate(args, 1):
            if isinstance(value, np.generic | Vector):
                scalar = np.array(value.values) if isinstance(value, Vector) else value
                self._check_parameters({f"argument {number}": scalar})
        launch = global_size, local_size, steps, lockstep
        build = file_name, defines, include_dirs
        desc, arrays = describe_run(self._conn._handle, source, name, args, *launch, *build)
        self._arrays += arrays
        self._links.append((C.OP_RUN, bool(intermediate) * C.LINK_INTERMEDIATE, desc))
        return arrays[-1]

    def stop_below(self, value: Array, bound: float) -> None:
        """Ends the run here if `value`, a shared array of one real element, is below `bound`.

        The job's info() tells whether it `stopped`, and after how many `repeats`.
        """
        if not self._is_shared(value):
            raise Error(Code.EINVAL, "the value must be a shared array, such as a link's output")
        self._check_parameters({"bound": bound})
        desc = C.stop_desc(value=describe("the value", value, self._conn._handle), bound=bound)
        self._arrays.insert(0, value)
        self._links.append((C.OP_STOP, 0, desc))

    def _is_shared(self, value: Any) -> bool:
        return isinstance(value, np.ndarray) and bool(buffer_of(value, self._conn._handle))

    def _factors_take(self, keywords: dict[str, Any]) -> dict[str, Array]:
        """Removes an alpha or a beta that is to be read when the link runs."""
        names = [name for name in ("alpha", "beta") if self._is_shared(keywords.get(name))]
        return {name: keywords.pop(name) for name in names}

    def _is_unset(self, value: Any) -> bool:
        """Whether a number seems to have been computed from the marks that _allocate leaves."""
        is_array = isinstance(value, np.ndarray) and value.dtype.kind in "ifc"
        if not (is_array or isinstance(value, int | float | complex | np.number)):
            return False
        sizes = [abs(item) for item in np.ravel(value).tolist()]
        is_index = self._has_indices and any(_MOST_INDEX < size < 2**80 for size in sizes)
        return is_index or any(size != size for size in sizes)

    def _check_parameters(self, arguments: dict[str, Any]) -> None:
        """A parameter is read now, so it cannot come from an output, which has no value yet."""
        values = [(name, value) for name, value in arguments.items() if name not in _OPERANDS]
        if isinstance(operands := arguments.get("operands"), Mapping):
            values += [each for each in operands.items() if not isinstance(each[1], np.ndarray)]
        for name, value in values:
            if self._is_shared(value) or self._is_unset(value):
                raise Error(
                    Code.EINVAL,
                    f"{name} is a shared array or NaN, as a chain's outputs are until it runs. "
                    "It is read once, when the link is added. Only alpha, beta, a map's operands "
                    "and a kernel's arrays may be outputs; to compute with one, use map",
                )

    def _allocate(self, shape: list[int], dtype: np.dtype[Any]) -> Array:
        """A small output starts as NaN or _NO_INDEX, so that a use before the run cannot pass."""
        out = self._conn.zeros(shape, dtype)
        self._has_indices |= dtype.kind == "i"
        if out.size <= _MOST_MARKED_ELEMENTS:
            out[...] = np.nan if dtype.kind in "fc" else _NO_INDEX
        return out

    def _append(self, request: Request, intermediate: bool = False) -> Array:
        self._arrays += request.bind(self._conn._handle, self._allocate)
        op = getattr(C, f"OP_{request.op.upper()}")
        self._links.append((op, bool(intermediate) * C.LINK_INTERMEDIATE, request.desc))
        return self._arrays[-1]

    def submit(self, repeat: int = 1, **options: Any) -> Job:
        """Runs the links `repeat` times over. The job's result is the last link's output.

        With `checkpoint=PATH` its state is saved there every few seconds, and resumed from there.
        """
        if not 1 <= operator.index(repeat) < 2**63:
            raise Error(Code.EINVAL, f"repeat is {repeat}; it must be at least 1 and below 2**63")
        if len(self._packed) != len(self._links):
            links = [C.link(op, flag, ctypes.addressof(desc)) for op, flag, desc in self._links]
            self._packed = (C.link * len(links))(*links)
        arguments = (self._packed, len(self._packed), int(repeat))
        return self._conn._start("submit_chain", arguments, list(self._arrays), options)

    def run(self, repeat: int = 1, **options: Any) -> Array:
        """Submits, waits, and returns the last link's output."""
        return self.submit(repeat, **options)._finish()
