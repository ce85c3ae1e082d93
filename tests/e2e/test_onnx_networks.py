"""clq.onnx on whole networks: results, what travels, what is folded, and what is refused."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import clq
from support import ROOT, cases
from support.cases import seeded

onnx = pytest.importorskip("onnx", reason="python3-onnx is not installed")
from support import networks  # noqa: E402
from support.networks import Net  # noqa: E402

thorough = pytest.mark.thorough


def images(batch, shape=(3, 35, 35), dtype="f32"):
    return cases.values(seeded("images", batch), (batch, *shape), dtype)


def run_checked(conn, model, x):
    got = clq.onnx.InferenceSession(model, connection=conn).run(None, {"x": x})
    for output, wanted in zip(got, networks.expected(model, x=x), strict=True):
        networks.check(output, wanted, x.dtype)


@pytest.fixture
def steady(start_daemon, layer):
    """A connection on a simulated clock, where no slow build makes a checkpoint fall due."""
    return start_daemon(env=layer.simulate_clock(unit_us=1)).connect()


@pytest.mark.anydevice
@thorough
@pytest.mark.parametrize("dtype", ["f32", "f16"])
@pytest.mark.parametrize("name", ["alexnet", "vgg", "resnet", "mobilenet"])
def test_networks_with_a_batch_that_varies(conn, name, dtype):
    model = getattr(networks, name)(cases.DTYPES[dtype])
    session = clq.onnx.InferenceSession(model.SerializeToString(), connection=conn)
    for batch in (2, 1, 3, 2):
        x = images(batch, (35, 35, 3) if name == "vgg" else (3, 35, 35), dtype)
        networks.check(*session.run(None, {"x": x}), *networks.expected(model, x=x), x.dtype)


@pytest.mark.parametrize(
    "name", ["resnet", *(pytest.param(name, marks=thorough) for name in ("alexnet", "mobilenet"))]
)
def test_an_inference_is_one_job_that_moves_only_its_input_and_output(steady, layer, name):
    def next_job_id():
        job = steady.submit_pool("max", np.ones((0, 1, 1), "f4"), 1)
        job.wait()
        return job.info().id

    model, x = getattr(networks, name)("f4"), images(2)
    session = clq.onnx.InferenceSession(model, connection=steady)
    session.run(None, {"x": -x})
    before, mark = next_job_id(), layer.mark()
    (scores,) = session.run(None, {"x": x})
    commands = layer.commands(mark)
    assert next_job_id() == before + 2
    networks.check(scores, *networks.expected(model, x=x), x.dtype)
    # The worker also reads its counter of finished work-groups, which has 4 bytes.
    moved = commands[(commands["kind"] != b"kernel") & (commands["size"] > 4)]
    assert moved["size"][moved["kind"] == b"write"].sum() == x.nbytes
    assert moved["size"][moved["kind"] != b"write"].tolist() == [scores.nbytes]

    lost = layer.add("dead", "kernel *", skip=10, count=1)
    assert session.run(None, {"x": x})[0].tobytes() == scores.tobytes() and lost.fired


def test_normalisation_bias_and_relu_need_no_kernel(steady, layer):
    net = Net()
    y = net.norm(net.conv(net.input("x", None), 4, 3, 3, 3), 4)
    y = net("Relu", net("Add", net.weights(4, 1, 1), net("Mul", y, -2.0)))
    y = net("Gemm", net("Flatten", y), net.weights(36, 5), net.weights(1, 5), alpha=3.0, beta=2.0)
    y = net("Add", net("MatMul", net.norm(y, 5), net.weights(5, 7)), net.weights(7))
    run_checked(steady, net.model(y), images(2, (3, 5, 5)))
    assert b"multiply" in layer.commands()["name"] or b"direct" in layer.commands()["name"]
    assert b"map" not in layer.commands()["name"]


@thorough
def test_what_folding_would_change_is_not_folded(conn):
    net = Net()
    x, w = net.input("x", None), net("Mul", net.weights(3, 3, 1, 1), 1.0)
    output, read_twice = net("Conv", x, w), net("Conv", x, w)
    outputs = [
        output,
        net("Relu", output),
        net("Add", net.norm(read_twice, 3), net("Relu", read_twice)),
        net("Relu", net("Dropout", read_twice)),
        net.norm(net("Conv", x, w), 3),  # the others share its weights
        net.norm(net("Relu", net("Conv", x, w)), 3),
        net("Add", net("Conv", x, w), net.weights(3)),  # along the last axis, not the channels
        net("Add", net("Conv", x, w), net.weights(1, 1, 3, 1, 1)),
        net.norm(net("MatMul", x, net.weights(3, 3)), 3),
    ]
    run_checked(conn, net.model(*outputs), images(2, (3, 3, 3)))


@thorough
def test_f16_weights_that_folding_would_overflow(conn):
    net = Net("f2")
    y = net("Mul", net("Conv", net.input("x", None), np.full((1, 1, 1, 1), 1000.0)), 1000.0)
    run_checked(conn, net.model(y), np.full((1, 1, 2, 2), 0.001, "f2"))


@thorough
@pytest.mark.parametrize(
    "op, inputs, attributes, wanted",
    [
        # A last window may pass the padding, but may not start in it.
        ("MaxPool", [], {"kernel_shape": [2], "strides": [3], "pads": [1, 1]}, [1, 4]),
        ("MaxPool", [], {"kernel_shape": [3], "strides": [2]}, [3, 4]),
        (
            "AveragePool",
            [],
            {"kernel_shape": [3], "strides": [2], "pads": [1, 1], "count_include_pad": 1},
            [1, 3, 2],
        ),
        ("Pad", [[0, 0, -1, 0, 0, 2], 9.0], {}, [2, 3, 4, 9, 9]),
        ("Pad", [[2, 0], "", [-1]], {"mode": "wrap"}, [3, 4, 1, 2, 3, 4]),
        ("Concat", [np.ones((1, 1, 0)), [[[np.inf]]]], {"axis": -1}, [1, 2, 3, 4, np.inf]),
        ("Gemm", [np.eye(1)], {"transA": 1}, [1, 2, 3, 4]),
    ],
)
def test_corners_that_onnxs_cases_leave_out(conn, op, inputs, attributes, wanted):
    net, ceil = Net(opset=19), {"ceil_mode": 1} if op.endswith("Pool") else {}
    model = net.model(net(op, net.input("x", None), *inputs, **attributes, **ceil))
    (y,) = clq.onnx.InferenceSession(model, connection=conn).run(None, {"x": [[[1, 2, 3, 4]]]})
    np.testing.assert_allclose(y.ravel(), wanted, 2**-22)


@thorough
def test_log_softmax_of_a_share_close_to_one(conn):
    net, x = Net(), np.array([[0, -18, -18], [4, 4, -np.inf], [1, 0, -9]], "f4")
    model = net.model(net("LogSoftmax", net.input("x", None)))
    (y,) = clq.onnx.InferenceSession(model, connection=conn).run(None, {"x": x})
    np.testing.assert_allclose(y, x - np.log(np.exp(x, dtype=float).sum(1, keepdims=True)), 1e-6)


@thorough
@pytest.mark.parametrize(
    "op, x, others, attributes, wanted",
    [
        ("Softmax", np.zeros((1, 2**17)), [], {}, 2.0**-17),
        ("LRN", np.full((1, 1, 1), 256), [], {"size": 1, "alpha": 4.0, "beta": 0.5}, 0.5),
        ("Sum", np.full(1, 6e4), [[6e4], [-6e4]], {}, 6e4),
    ],
)
def test_f16_does_not_overflow_inside_a_layer(conn, op, x, others, attributes, wanted):
    net = Net("f2")
    model = net.model(net(op, net.input("x", None), *others, **attributes))
    (y,) = clq.onnx.InferenceSession(model, connection=conn).run(None, {"x": x.astype("f2")})
    assert y.dtype == "f2" and np.all(y == wanted)


@pytest.fixture
def shifter():
    """A model that moves its input's columns along by one."""
    net = Net()
    return net.model(net("MatMul", net.input("x", ["N", 3]), np.roll(np.eye(3), 1, 1)))


def test_more_layers_than_a_chain_has_links(conn):
    net = Net()
    y = first = net("MatMul", net.input("x", None), np.eye(7))
    for _ in range(299):
        y = net("MatMul", y, np.roll(np.eye(7), 1, 1))
    run_checked(conn, net.model(net("Gemm", y, np.eye(7), first)), images(2, [7]))


def test_threads_share_a_session_and_keep_their_results(conn, shifter, tmp_path):
    onnx.save(shifter, str(tmp_path / "model.onnx"))
    session = clq.onnx.InferenceSession(tmp_path / "model.onnx", connection=conn, priority="low")
    ((given,), (wanted,)) = session.get_inputs(), session.get_outputs()
    assert (given.name, given.shape, given.type) == ("x", ["N", 3], "tensor(float)")
    feeds = [images(batch % 7, [3]) + batch for batch in range(40)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda x: session.run([wanted.name], {"x": x}), feeds))
    assert all(np.array_equal(y, np.roll(x, 1, 1)) for x, (y,) in zip(feeds, results))


def test_an_input_may_say_how_to_reshape(conn):
    net = Net()
    model = net.model(net("Reshape", net.input("x", [6]), net.input("shape", [2], "i8")))
    session = clq.onnx.InferenceSession(model, connection=conn)
    for shape in ([2, 3], [3, 2]):
        assert session.run(None, {"x": [1] * 6, "shape": shape})[0].shape == tuple(shape)


def test_all_that_is_lacking_is_named_on_loading():
    net = Net()
    x = net.input("x", None)
    outputs = [
        net("Relu", net("Det", x), tilt=1),
        net("Relu", x, domain="com.example"),
        net("Gather", x, [0]),
        net("Reshape", x, net("Cast", x, to=onnx.TensorProto.INT64)),
    ]
    net("TopK", x)  # no output needs it
    with pytest.raises(clq.Error) as caught:
        clq.onnx.InferenceSession(net.model(*outputs))
    assert str(caught.value) == (
        "the model needs what clq.onnx lacks: Cast to other types than floats, Det, Gather of "
        "computed tensors, Relu's attribute tilt, Reshape with a computed input 2, com.example.Relu"
    )


def test_bad_models_are_named(conn, shifter):
    def of(op, *inputs, **attributes):
        net = Net()
        net.input("x", None)
        return net.model(net(op, *inputs, **attributes))

    for model, message in [
        (b"", "no graph with an output"),
        (shifter.SerializeToString()[:-20], "cannot read the model as ONNX"),
        (ROOT / "README.md", "cannot read '.*README.md' as ONNX"),
        (of("Relu", "z"), "Relu 'y0' reads 'z', which nothing before it gives"),
        (of("MaxPool", "x"), "MaxPool 'y0': missing .* 'kernel_shape'"),
        (of("MatMul", "x", np.ones((4, 4))), "MatMul 'y0': A is 2x3"),
        (of("Reshape", "x", [5]), "Reshape 'y0': cannot reshape"),
    ]:
        with pytest.raises(clq.Error, match=message):
            clq.onnx.InferenceSession(model, connection=conn).run(None, {"x": images(2, [3])})


def test_bad_inputs_are_named(conn, shifter):
    session, x = clq.onnx.InferenceSession(shifter, connection=conn), images(2, [3])
    for outputs, feed, message in [
        (None, {}, "input 'x' is missing"),
        (None, {"X": x}, r"no input 'X', only \['x'\]"),
        (["z"], {"x": x}, "no output 'z'"),
        (None, {"x": x.astype("f8")}, "is float64, but the model takes float32"),
        (None, {"x": x.T}, r"is \[3, 2\], but the model takes \['N', 3\]"),
        (None, {"x": np.ma.masked_less(x, 9)}, "masked"),
    ]:
        with pytest.raises(clq.Error, match=message):
            session.run(outputs, feed)


def test_clq_does_not_need_onnx(sandbox):
    program = "import sys; sys.modules['onnx'] = None; import clq; print('ready'); clq.onnx"
    env = {"PYTHONPATH": ROOT / "client/python"}
    said = sandbox.run(sys.executable, "-c", program, env=env, status=1)
    assert said.stdout == "ready\n" and "pip install onnx" in said.stderr
