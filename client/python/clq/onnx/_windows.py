"""The operators that become convolutions and poolings.

Each function takes the links so far, and then its node's inputs and attributes under ONNX's names.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._convert import Array
from ._links import Links, wide_dtype
from ._shapes import Integers, axis_of

_BOUNDARIES = {"constant": "zero", "reflect": "reflect", "edge": "edge", "wrap": "wrap"}


def _spans(taps: Integers, dilations: Integers | int) -> Array:
    return np.asarray((np.array(taps, int) - 1) * dilations + 1)


def _halves(total: Array, auto_pad: str) -> tuple[Array, Array]:
    """Divides each axis's padding between its start and its end."""
    start = np.maximum(total // 2 if auto_pad == "SAME_UPPER" else total - total // 2, 0)
    return start, total - start


def _padding(
    x: Array, spans: Array, strides: Integers | int, auto_pad: str, pads: Integers | None
) -> tuple[Array, Array]:
    if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
        after_last_start = (np.array(x.shape[2:]) - 1) % strides
        return _halves(np.maximum(spans - 1 - after_last_start, 0), auto_pad)
    if auto_pad not in ("", "NOTSET", "VALID"):
        raise ValueError(f"auto_pad is {auto_pad!r}")
    start, end = np.zeros((2, len(spans)), int) if pads is None else np.reshape(pads, (2, -1))
    return start, end


def _conv(
    links: Links,
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Integers | int = 1,
    group: int = 1,
    kernel_shape: Integers = (),
    pads: Integers | None = None,
    strides: Integers | int = 1,
) -> Array:
    pad = np.ravel(_padding(x, _spans(w.shape[2:], dilations), strides, auto_pad, pads))
    return links.add("conv", x, w, b, stride=strides, pad=pad, dilation=dilations, groups=group)


def _conv_transpose(
    links: Links,
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Integers | int = 1,
    group: int = 1,
    kernel_shape: Integers = (),
    output_padding: Integers | int = 0,
    output_shape: Integers | None = None,
    pads: Integers | None = None,
    strides: Integers | int = 1,
) -> Array:
    sizes, spans = np.array(x.shape[2:]), _spans(w.shape[2:], dilations)
    if output_shape is not None or auto_pad.startswith("SAME"):
        wanted = sizes * strides if output_shape is None else output_shape[-len(sizes) :]
        start, end = _halves((sizes - 1) * strides + spans + output_padding - wanted, auto_pad)
    else:
        start, end = _padding(x, spans, strides, auto_pad, pads)
    options = {"stride": strides, "dilation": dilations, "groups": group, "transpose": True}
    return links.add("conv", x, w, b, pad=[*start, *(end - output_padding)], **options)


def _pool(
    kind: str,
    links: Links,
    x: Array,
    *,
    kernel_shape: Integers,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Integers | int = 1,
    pads: Integers | None = None,
    storage_order: int = 0,
    strides: Integers | int = 1,
) -> Array:
    sizes, spans = np.array(x.shape[2:]), _spans(kernel_shape, dilations)
    start, end = _padding(x, spans, strides, auto_pad, pads)
    # ceil_mode adds a last, partial window, provided that it starts before the end of X.
    short = (spans - sizes - start - end) % strides
    beyond = np.where(end + short < spans, short, 0) if ceil_mode else 0
    pad = [*start, *(end + beyond)]
    y = links.add("pool", kind, x, kernel_shape, strides, pad, dilation=dilations)
    if not count_include_pad or not (start.any() or end.any()):
        return y
    # clq's mean is over the taps inside X, and this one is over those inside the padding too.
    shares = []
    for size, count, taps, stride, dilation, before, after in np.broadcast(
        sizes, y.shape[2:], kernel_shape, strides, dilations, start, end
    ):
        at = np.arange(count)[:, None] * stride + np.arange(taps) * dilation - before
        shares.append(((at >= 0) & (at < size)).sum(1) / (at < size + after).sum(1))
    share = functools.reduce(np.multiply.outer, shares)
    return links.map("a * b", a=y, b=share.astype(y.dtype))


def _along(links: Links, x: Array, axis: int, taps: int, pad: Integers, boundary: str) -> Array:
    """Pads one axis, and sums each run of so many elements along it."""
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    images = links.dense(x).reshape(math.prod(before), 1, x.shape[axis], math.prod(after))
    ones = np.ones((1, 1, taps, 1), x.dtype)
    y = links.add("conv", images, ones, pad=[pad[0], 0, pad[1], 0], boundary=boundary)
    return y.reshape(*before, y.shape[2], *after)


def _lrn(
    links: Links, x: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1
) -> Array:
    squares = links.map("scale * x * x", wide_dtype(x), x=x, scale=alpha / size)
    sums = _along(links, squares, 1, size, [(size - 1) // 2, size // 2], "zero")
    return links.map("x / pow(bias + sums, beta)", x=x, sums=sums, bias=bias, beta=beta)


def _pad(
    links: Links,
    x: Array,
    pads: Integers,
    value: Array | float | None = None,
    axes: Integers | None = None,
    *,
    mode: str = "constant",
) -> Array:
    if mode not in _BOUNDARIES:
        raise ValueError(f"mode is {mode!r}")
    padded = range(x.ndim) if axes is None else [axis_of(axis, x.ndim) for axis in axes]
    for axis, (start, end) in zip(padded, np.reshape(pads, (2, -1)).T, strict=True):
        x = x[(slice(None),) * axis + (slice(max(-start, 0), x.shape[axis] + min(end, 0)),)]
        if start <= 0 and end <= 0:
            continue
        pad = max(start, 0), max(end, 0)
        inside = np.pad(np.ones(x.shape[axis], x.dtype), pad)
        x = _along(links, x, axis, 1, pad, _BOUNDARIES[mode])
        if mode == "constant" and (isinstance(value, np.ndarray) or value):
            inside = inside.reshape(-1, *[1] * (x.ndim - 1 - axis))
            x = links.map("where(inside > 0, x, value)", x=x, inside=inside, value=value)
    return x


def _concat(links: Links, first: Array, *others: Array, axis: int) -> Array:
    """Adds up the parts, padded with zeros. Writing to parts of one array would pass the host."""
    axis = axis_of(axis, first.ndim)
    for x in others:
        if np.delete(x.shape, axis).tolist() != np.delete(first.shape, axis).tolist():
            raise ValueError(f"{first.shape} and {x.shape} differ in more than axis {axis}")
    parts = [x for x in (first, *others) if x.shape[axis]] or [first]
    ends = np.cumsum([x.shape[axis] for x in parts])
    if len(parts) == 1:
        return parts[0]
    padded = [
        _along(links, x, axis, 1, [end - x.shape[axis], ends[-1] - end], "zero")
        for x, end in zip(parts, ends)
    ]
    return functools.reduce(lambda a, b: links.map("a + b", a=a, b=b), padded)


WINDOWED: dict[str, Callable[..., Any]] = {
    "AveragePool": functools.partial(_pool, "mean"),
    "Concat": _concat,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "LRN": _lrn,
    "MaxPool": functools.partial(_pool, "max"),
    "Pad": _pad,
}
