"""The three jobs that clq was made for, from .npy files through the command."""

import numpy as np
import pytest

from support import cases, reference
from support.cases import Case, seeded

pytestmark = pytest.mark.anydevice


@pytest.fixture
def command(daemon, sandbox, pytestconfig):
    """Saves the arrays as NAME.npy, runs clq, and returns its output."""

    def run(*words, **arrays):
        for name, array in arrays.items():
            np.save(sandbox.dir / name, array)
        options = ["--socket", daemon.socket, "--budget-ms", 8, "-o", "out.npy"]
        report = sandbox.clq_json(*words, *options)
        assert report["budget_ms"] == 8 and report["slices"] > 3 and report["retries"] == 0
        if pytestconfig.option.gpu:
            assert report["device"] in [d["name"] for d in daemon.devices() if d["type"] == "gpu"]
        return np.load(sandbox.dir / "out.npy")

    return run


def test_a_large_complex_product_of_column_major_matrices(command, pytestconfig):
    order, rng = 7000 if pytestconfig.option.gpu else 2000, seeded("zgemm")
    a, b = ((rng.random((order, 2 * order)) - 0.5).view("c16").T for _ in range(2))
    c = command("gemm", "a.npy", "b.npy", a=a, b=b)
    # Some rows closely, and every element through a random projection.
    rows = [0, *rng.integers(order, size=14), order - 1]
    Case("matmul", a[rows], b).check(c[rows])
    probe = rng.choice([-1.0, 1.0], order)
    bound = 8 * order * reference.U64 * (np.abs(a) @ np.abs(b).sum(1))
    reference.assert_close(c @ probe, a @ (b @ probe), bound)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
@pytest.mark.parametrize("number", range(1, 6))
def test_alexnet_layer(command, dtype, number):
    x, w, options = cases.ALEXNET[number - 1]
    case = cases.conv(seeded(number), dtype, (2, *x), w, bias=True, relu=True, **options)
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    arrays = dict(zip("xwb", case.inputs))
    case.check(command("conv", "x.npy", "w.npy", "--bias", "b.npy", "--relu", *flags, **arrays))


def test_batch_norm_statistics(command):
    x = seeded("batch norm").standard_normal((64, 256, 56, 56), "f4")
    x += np.arange(256, dtype="f4")[:, None, None]
    mean = command("reduce", "mean", "x.npy", "--axis", "0,2,3", x=x)
    variance = command("reduce", "var", "x.npy", "--axis", "0,2,3")
    assert mean.shape == variance.shape == (256,)
    for first in range(0, 256, 8):
        channels = slice(first, first + 8)
        Case("reduce", "mean", x[:, channels], axis=(0, 2, 3)).check(mean[channels])
        Case("reduce", "var", x[:, channels], axis=(0, 2, 3)).check(variance[channels])
