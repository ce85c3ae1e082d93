"""ONNX's own test cases, read where Debian's libonnx-testdata installs them."""

from pathlib import Path

import numpy as np
import pytest

onnx = pytest.importorskip("onnx", reason="python3-onnx is not installed")
from onnx import helper, numpy_helper  # noqa: E402

DATA = Path("/usr/share/libonnx-testdata/data")
REDUCTIONS = {
    "ArgMax": "argmax",
    "ArgMin": "argmin",
    "ReduceL1": "norm1",
    "ReduceL2": "norm2",
    "ReduceLogSum": None,
    "ReduceLogSumExp": "logsumexp",
    "ReduceMax": "max",
    "ReduceMean": "mean",
    "ReduceMin": "min",
    "ReduceProd": "prod",
    "ReduceSum": "sum",
    "ReduceSumSquare": "sumsq",
}
OURS = {"Conv", "Gemm", "MatMul", *REDUCTIONS}
# These only name or view an operand.
VIEWS = {"Constant", "Transpose"}


def find_cases():
    for suite in ("node", "pytorch-converted", "pytorch-operator"):
        for path in sorted(DATA.glob(f"{suite}/*/model.onnx")):
            operators = {node.op_type for node in onnx.load(str(path)).graph.node}
            if operators & OURS and operators <= OURS | VIEWS:
                yield path.parent


def lacks(feature):
    pytest.skip(f"clq does not offer {feature}")


def conv(conn, x, w, bias=None, *, auto_pad=b"NOTSET", pads=0, **given):
    stride = given.get("strides", 1)
    if auto_pad == b"SAME_LOWER":
        # clq's "same" puts an odd element at the end, so spell the padding out.
        sizes = np.array(x.shape[2:])
        total = (-(-sizes // stride) - 1) * stride + w.shape[2:] - sizes
        pads = [*(total - total // 2), *(total // 2)]
    options = {"dilation": given.get("dilations", 1), "groups": given.get("group", 1)}
    return conn.conv(x, w, bias, stride=stride, pad=pads, **options)


def gemm(conn, a, b, c=None, *, alpha=1, beta=1, transA=0, transB=0, broadcast=1):
    a, b = a.T if transA else a, b.T if transB else b
    return conn.matmul(a, b, c, alpha=alpha, beta=0 if c is None else beta)


def reduce(conn, kind, x, axes=None, *, axis=0, keepdims=1, **given):
    if kind is None:
        lacks("the logarithm of a sum")
    if given.get("select_last_index"):
        lacks("the last index of a tie")
    if given.get("noop_with_empty_axes"):
        lacks("a reduction over no axes")
    axes = axes if np.size(axes) else None  # an empty list means all axes
    return conn.reduce(kind, x, axis if kind.startswith("arg") else axes, keepdims=keepdims)


def evaluate(conn, node, inputs):
    attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    if node.op_type == "Constant":
        return numpy_helper.to_array(attributes["value"])
    if node.op_type == "Transpose":
        return inputs[0].transpose(attributes.get("perm"))
    if node.op_type in REDUCTIONS:
        return reduce(conn, REDUCTIONS[node.op_type], *inputs, **attributes)
    return (conv if node.op_type == "Conv" else gemm)(conn, *inputs, **attributes)


def load_tensors(folder, pattern):
    paths = sorted((folder / "test_data_set_0").glob(pattern))
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


CASES = list(find_cases())


def test_the_cases_are_installed():
    assert len(CASES) >= 150


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_onnx_case(conn, folder):
    graph = onnx.load(str(folder / "model.onnx")).graph
    known = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    names = [item.name for item in graph.input if item.name not in known]
    known.update(zip(names, load_tensors(folder, "input_*.pb"), strict=True))
    for node in graph.node:
        known[node.output[0]] = evaluate(conn, node, [known[name] for name in node.input])
    (expected,) = load_tensors(folder, "output_*.pb")
    got = known[graph.output[0].name]
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    # The tolerances of ONNX's own runner.
    np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-7)
