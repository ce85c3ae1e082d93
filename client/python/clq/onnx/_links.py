"""Collects a network's links, finds memory for their outputs, and makes chains of them."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import _operations
from .._chain import Chain
from .._connection import Connection
from .._convert import Array
from .._tensor import buffer_of

_MOST_LINKS = 256
# A device that shares the host's memory reads an array in place if it starts on such a multiple.
_ALIGNMENT = 256
_LEAST_BUFFER_BYTES = 1 << 16


def _room(size_bytes: int) -> int:
    return -(-size_bytes // _ALIGNMENT) * _ALIGNMENT


def wide_dtype(x: Array) -> np.dtype[Any]:
    """For values inside a layer, which f16 might not hold."""
    return np.promote_types(x.dtype, np.float32)


def kept_copies(conn: Connection, arrays: dict[str, Array]) -> dict[str, Array]:
    """Copies the arrays into one shared buffer, which the device may keep."""
    starts = np.cumsum([0, *(_room(x.nbytes) for x in arrays.values())])
    memory = conn.zeros(int(starts[-1]), np.uint8)

    def view(x: Array, start: int) -> Array:
        return memory[start : start + x.nbytes].view(x.dtype).reshape(x.shape)

    for x, start in zip(arrays.values(), starts):
        view(x, start)[...] = x
    conn.keep(memory)
    return {name: view(x, start) for (name, x), start in zip(arrays.items(), starts)}


@dataclasses.dataclass
class _Link:
    method: str  # of Chain
    arguments: list[Any]
    options: dict[str, Any]
    inputs: list[Array]
    out: Array


class Links:
    """A method that adds a link returns its output, which has no values until the chains run."""

    def __init__(self, conn: Connection, opset: int) -> None:
        self.opset = opset
        self._conn = conn
        self._links: list[_Link] = []
        self._free: Array = np.zeros(0, np.uint8)
        self._used_bytes = 0

    def __len__(self) -> int:
        return len(self._links)

    def _allocate(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        """Outputs share a few buffers of growing size, as each buffer takes a file descriptor."""
        size_bytes = math.prod(shape) * dtype.itemsize
        room = _room(size_bytes + 1)
        if room > self._free.size:
            least = max(self._used_bytes // 4, _LEAST_BUFFER_BYTES)
            self._free = self._conn.zeros(max(room, least), np.uint8)
        taken, self._free = self._free[:size_bytes], self._free[room:]
        self._used_bytes += room
        return taken.view(dtype).reshape(shape)

    def _shared(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray) or buffer_of(value, self._conn._handle):
            return value
        return kept_copies(self._conn, {"": value})[""]

    def add(self, method: str, *given: Any, **options: Any) -> Array:
        """Adds a matmul, a conv, a pool or a reduce."""
        arguments = [self._shared(value) for value in given]
        request = getattr(_operations, method)(*arguments, **options)
        *inputs, out = request.bind(self._conn._handle, self._allocate)
        self._links.append(_Link(method, arguments, options, inputs, out))
        return self._links[-1].out

    def map(self, expression: str, dtype: np.dtype[Any] | None = None, **given: Any) -> Array:
        """Adds a map. By default its result has the dtype of its first operand."""
        operands = {name: self._shared(value) for name, value in given.items()}
        inputs = [x for x in operands.values() if isinstance(x, np.ndarray)]
        shape = np.broadcast_shapes(*(x.shape for x in inputs))
        out = self._allocate(shape, inputs[0].dtype if dtype is None else dtype)
        self._links.append(_Link("map", [expression, operands], {}, inputs, out))
        return out

    def dense(self, x: Array) -> Array:
        """NumPy would reshape any other array by copying it now, before it has its values."""
        return x if x.flags.c_contiguous else self.map("x", x=x)

    def relu(self, x: Array, since: int) -> Array:
        """Only the links after the first `since` may be changed to apply it themselves."""
        last = self._links[-1] if len(self) > since and x is self._links[-1].out else None
        if last and last.method == "conv":
            last.options["relu"] = True
        elif last and last.method == "map":
            last.arguments[0] = f"max({last.arguments[0]}, 0)"
        else:
            return self.map("max(x, 0)", x=x)
        return x

    def chains(self, results: Iterable[Array]) -> list[Chain]:
        """One chain, unless the links are too many. Only what outlasts a chain reaches the host."""
        chains: list[Chain] = []
        needed = list(results)
        for start in reversed(range(0, len(self), _MOST_LINKS)):
            links = self._links[start : start + _MOST_LINKS]
            chains.insert(0, self._conn.chain())
            for link in links:
                is_needed = any(np.may_share_memory(link.out, x) for x in needed)
                add = getattr(chains[0], link.method)
                add(*link.arguments, **link.options, out=link.out, intermediate=not is_needed)
            needed += [x for link in links for x in link.inputs]
        return chains
