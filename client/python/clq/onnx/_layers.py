"""The operators that become products, reductions and maps.

Each function takes the links so far, and then its node's inputs and attributes under ONNX's names.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._convert import Array
from ._graph import DTYPES
from ._links import Links, wide_dtype
from ._shapes import Integers, aligned, axis_of, flatten

EPSILON = 1e-5  # BatchNormalization's default


def _gemm(
    links: Links,
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 0,
) -> Array:
    a, b = a.swapaxes(-1, -2) if transA and a.ndim > 1 else a, b.T if transB else b
    return links.add("matmul", a, b, c, alpha=alpha, beta=0 if c is None else beta)


def _reduce(
    kind: str,
    links: Links,
    x: Array,
    axes: Integers | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Array:
    if axes is not None and len(axes):
        return links.add("reduce", kind, x, list(axes), keepdims=bool(keepdims))
    return x if noop_with_empty_axes else links.add("reduce", kind, x, keepdims=bool(keepdims))


def _global_pool(kind: str, links: Links, x: Array) -> Array:
    return _reduce(kind, links, x, range(2, x.ndim), noop_with_empty_axes=1)


def _shares(links: Links, x: Array, top: Array, axes: list[int]) -> Array:
    powers = links.map("exp(x - top)", wide_dtype(x), x=x, top=top)
    return links.map("a / b", x.dtype, a=powers, b=_reduce("sum", links, powers, axes))


def _log_shares(links: Links, x: Array, top: Array, axes: list[int]) -> Array:
    """The total is kept less 1, so that a share close to 1 does not get a logarithm of 0."""
    ties, below = (
        _reduce("sum", links, links.map(terms, wide_dtype(x), x=x, top=top), axes)
        for terms in ("x == top", "where(x < top, exp(x - top), 0)")
    )
    rest = links.map("ties - 1 + below", ties=ties, below=below)
    log1p = "where(1 + rest == 1, rest, log(1 + rest) * rest / (1 + rest - 1))"
    return links.map(f"x - top - {log1p}", x=x, top=top, rest=rest)


def _softmax(
    finish: Callable[..., Array], links: Links, x: Array, *, axis: int | None = None
) -> Array:
    shape = x.shape
    if links.opset < 13:  # the axis stands for all from it on
        x, axis = flatten(links.dense(x), axis=1 if axis is None else axis), 1
    axes = [axis_of(-1 if axis is None else axis, x.ndim)]
    return finish(links, x, _reduce("max", links, x, axes), axes).reshape(shape)


def _batch_normalization(
    links: Links,
    x: Array,
    scale: Array,
    bias: Array,
    mean: Array,
    var: Array,
    *,
    epsilon: float = EPSILON,
    momentum: float = 0,
    is_test: int = 1,
    spatial: int = 1,
    training_mode: int = 0,
) -> Array:
    given = {"scale": scale, "bias": bias, "mean": mean, "var": var}
    values: dict[str, Any] = {name: aligned(value, x.ndim, 1) for name, value in given.items()}
    expression = "(x - mean) / sqrt(var + epsilon) * scale + bias"
    return links.map(expression, x=x, epsilon=epsilon, **values)


def _binary(
    sign: str, links: Links, a: Array, b: Array, *, broadcast: int = 0, axis: int | None = None
) -> Array:
    return links.map(f"a {sign} b", a=a, b=aligned(b, a.ndim, axis))


def _sum(links: Links, first: Array, *others: Array) -> Array:
    total = first
    for count, x in enumerate(others, 1):
        dtype = first.dtype if count == len(others) else wide_dtype(first)
        total = links.map("a + b", dtype, a=total, b=x)
    return total


def _unary(expression: str, links: Links, x: Array) -> Array:
    return links.map(expression, x=x)


def _clip(
    links: Links, x: Array, min: Array | float | None = None, max: Array | float | None = None
) -> Array:
    low, high = -math.inf if min is None else min, math.inf if max is None else max
    return links.map("min(max(x, low), high)", x=x, low=low, high=high)


def _leaky_relu(links: Links, x: Array, *, alpha: Array | float = 0.01) -> Array:
    return links.map("where(x < 0, alpha * x, x)", x=x, alpha=alpha)


def _prelu(links: Links, x: Array, slope: Array) -> Array:
    has_channels = links.opset < 7 and slope.ndim == 1 and x.ndim > 1
    return _leaky_relu(links, x, alpha=aligned(slope, x.ndim, 1 if has_channels else None))


def _hard_sigmoid(links: Links, x: Array, *, alpha: float = 0.2, beta: float = 0.5) -> Array:
    return links.map("min(max(alpha * x + beta, 0), 1)", x=x, alpha=alpha, beta=beta)


def _cast(links: Links, x: Array, *, to: int, saturate: int = 1, round_mode: str = "") -> Array:
    dtype: np.dtype[Any] = DTYPES[to]
    return x if dtype == x.dtype else links.map("x", dtype, x=x)


LAYERS: dict[str, Callable[..., Any]] = {
    "Add": functools.partial(_binary, "+"),
    "BatchNormalization": _batch_normalization,
    "Cast": _cast,
    "Clip": _clip,
    "Div": functools.partial(_binary, "/"),
    "Gemm": _gemm,
    "GlobalAveragePool": functools.partial(_global_pool, "mean"),
    "GlobalMaxPool": functools.partial(_global_pool, "max"),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": functools.partial(_unary, "x * min(max(x / 6 + 0.5, 0), 1)"),
    "LeakyRelu": _leaky_relu,
    "LogSoftmax": functools.partial(_softmax, _log_shares),
    "MatMul": _gemm,
    "Mul": functools.partial(_binary, "*"),
    "PRelu": _prelu,
    "ReduceMean": functools.partial(_reduce, "mean"),
    "Relu": functools.partial(_unary, "max(x, 0)"),
    "Sigmoid": functools.partial(_unary, "1 / (1 + exp(-x))"),
    "Softmax": functools.partial(_softmax, _shares),
    "Sub": functools.partial(_binary, "-"),
    "Sum": _sum,
    "Tanh": functools.partial(_unary, "tanh(x)"),
}
