"""Times clq and its peers side by side, and checks each of clq's results. See docs/speed.md."""

import argparse
import json
import os
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

import peers
from support.cases import Case
from support.daemon import Daemon
from support.layer import Layer, budget_figures

BUDGET_MS = 8
DTYPES = {"f16": "f2", "f32": "f4", "f64": "f8", "c64": "c8", "c128": "c16"}
# m, n, k, and which operands are transposed.
DEEPBENCH = [
    (1760, 16, 1760, "NN"),
    (2560, 7133, 2560, "NT"),
    (5124, 700, 2048, "NN"),
    (35, 8457, 4096, "TN"),
    (512, 8, 500000, "TN"),
    (64, 1, 1216, "NN"),
]
ALEXNET = [
    ((3, 227, 227), (96, 3, 11, 11), {"stride": 4}),
    ((96, 27, 27), (256, 48, 5, 5), {"pad": 2, "groups": 2}),
    ((256, 13, 13), (384, 256, 3, 3), {"pad": 1}),
    ((384, 13, 13), (384, 192, 3, 3), {"pad": 1, "groups": 2}),
    ((384, 13, 13), (256, 192, 3, 3), {"pad": 1, "groups": 2}),
]


def median_ms(run, repeats):
    """After one run that is not counted; one that takes seconds is not repeated."""
    times = []
    while len(times) <= repeats and sum(times[1:]) < 2:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


class Bench:
    def __init__(self, daemon, options):
        self.conn, self.options = daemon.connect(), options
        self.device = self.conn.devices()[0]
        self.gpu = self.device["type"] == "gpu"
        self.rng = np.random.default_rng(1)
        self.noise = self.rng.standard_normal(4_194_301, "f4")

    def random(self, shape, dtype, order="C"):
        """Shared and kept. Random numbers repeat with a prime period, as drawing them is slow."""
        array = self.conn.zeros(shape, DTYPES[dtype], order)
        scalars = array.ravel("K").view(array.real.dtype)
        noise = np.roll(self.noise, self.rng.integers(1 << 20)).astype(scalars.dtype)
        for start in range(0, scalars.size, noise.size):
            scalars[start : start + noise.size] = noise[: scalars.size - start]
        self.conn.keep(array)
        return array

    def measure(self, submit, out, check, find_peers, work):
        """`work` is in GFLOP or GB. The first, cold run builds, uploads and calibrates."""
        infos = []

        def run():
            job = submit(out=out)
            job.wait()
            infos.append(job.info())

        row = {"work": work, "wall_ms": median_ms(run, self.options.repeats)}
        check(out)
        row["kernel_ms"] = statistics.median(info.kernel_ns for info in infos[1:]) / 1e6
        row["rung"], row["slices"] = infos[-1].rung, infos[-1].slices
        found = find_peers() if self.options.peers else {}
        wanted = {name: run for name, run in found.items() if re.search(self.options.peers, name)}
        row["peers_ms"] = {
            name: median_ms(run, self.options.repeats) for name, run in wanted.items()
        }
        return row

    def matmul(self, dtype, m, n, k, transposes="NN"):
        orders = ["F" if letter == "T" else "C" for letter in transposes]
        a, b = self.random((m, k), dtype, orders[0]), self.random((k, n), dtype, orders[1])
        rows, columns = (np.r_[0, self.rng.integers(size, size=30), size - 1] for size in (m, n))
        return self.measure(
            lambda **options: self.conn.submit_matmul(a, b, **options),
            self.conn.zeros((m, n), a.dtype),
            lambda out: Case("matmul", a[rows], b[:, columns]).check(out[rows][:, columns]),
            lambda: peers.matmul(self.gpu, a, b),
            (8 if a.dtype.kind == "c" else 2) * m * n * k / 1e9,
        )

    def conv(self, batch, image, filters, options):
        x, w = self.random((batch, *image), "f32"), self.random(filters, "f32")
        side = (image[1] + 2 * options.get("pad", 0) - filters[2]) // options.get("stride", 1) + 1
        out = self.conn.zeros((batch, filters[0], side, side), x.dtype)
        return self.measure(
            lambda **more: self.conn.submit_conv(x, w, **options, **more),
            out,
            lambda out: Case("conv", x[[0, -1]], w, **options).check(out[[0, -1]]),
            lambda: peers.conv(self.gpu, x, w, **options),
            2 * out.size * w[0].size / 1e9,
        )

    def reduce(self, kind, shape, axis):
        x = self.random(shape, "f32")
        want = getattr(x, kind)(axis, dtype="f8")
        # 270 u times the sum of the sizes, whose mean is below 1.
        bound = 270 * 2.0**-24 * (x.size / want.size if kind == "sum" else 1)
        return self.measure(
            lambda **options: self.conn.submit_reduce(kind, x, axis, **options),
            self.conn.zeros(want.shape, x.dtype),
            lambda out: np.testing.assert_allclose(out, want, rtol=0, atol=bound),
            lambda: peers.reduce(self.gpu, kind, x, axis),
            x.nbytes / 1e9,
        )

    def rows(self):
        """Each row's name, its method, and that method's arguments."""
        orders = {"f32": 8192, "c64": 8192, "f64": 8192, "c128": 7000, "f16": 16384}
        for dtype, n in (
            orders if self.gpu else dict.fromkeys(["f32", "f64", "c128"], 3072)
        ).items():
            yield f"gemm {dtype} {n}", self.matmul, (dtype, n, n, n)
        for m, n, k, transposes in DEEPBENCH:
            yield f"gemm f32 {m}x{n}x{k} {transposes}", self.matmul, ("f32", m, n, k, transposes)
        batch = 512 if self.gpu else 32
        for number, layer in enumerate(ALEXNET, 1):
            yield f"conv AlexNet {number}, batch {batch}", self.conv, (batch, *layer)
        if self.gpu:
            yield "sum 8 GiB", self.reduce, ("sum", (1 << 31,), None)
            yield "mean 0,2,3 8 GiB", self.reduce, ("mean", (2048, 256, 64, 64), (0, 2, 3))
        else:
            for name, axis in (("first", 0), ("last", 1), ("all", None)):
                yield f"sum {name} 1 GiB", self.reduce, ("sum", (16384, 16384), axis)


def row_text(row):
    peers_text = "".join(
        f"  {name} {ms:.3f} ({ms / row['kernel_ms']:.2f}, {ms / row['wall_ms']:.2f})"
        for name, ms in row["peers_ms"].items()
    )
    return (
        f"{row['name']:30}{row['rung']:7}{row['slices']:6}{row['kernel_ms']:10.3f}"
        f"{row['wall_ms']:10.3f}{1e3 * row['work'] / row['kernel_ms']:9.0f}"
        f"{row['budget']['median_compute']:7.2f}{row['budget']['longest']:8.2f}{peers_text}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the rows to run, as a regular expression")
    parser.add_argument("--peers", default=".", help="likewise the peers; empty for none")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--budget-ms", type=float, default=BUDGET_MS)
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args()
    with Layer() as layer, Daemon(env=layer.env, budget_ms=options.budget_ms) as daemon:
        bench = Bench(daemon, options)
        report = {"device": bench.device["name"], "cores": os.cpu_count(), "rows": []}
        if not bench.gpu:
            report["openblas_core"] = peers.openblas_core()
        print(*(f"{key}: {value}" for key, value in report.items() if value), sep="\n")
        print(
            f"{'':30}rung   slices kernel ms   wall ms  G/s     median longest"
            "  peer ms (its ratio to kernel, to wall)"
        )
        for name, method, arguments in bench.rows():
            if re.search(options.only, name):
                mark = layer.mark()
                row = {"name": name, **method(*arguments)}
                row["budget"] = budget_figures(layer.commands(mark), options.budget_ms)
                report["rows"].append(row)
                print(row_text(row), flush=True)
        report["budget"] = figures = budget_figures(layer.commands(), options.budget_ms)
        print(
            f"{figures['within']:.3%} of {figures['commands']} commands were within the budget;",
            f"the longest took {figures['longest']:.2f} budgets",
        )
    if options.json:
        options.json.write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
