"""A NumPy program with libclq-blas at its default settings, against the same without it.

CLQ_BENCH_PYTHON names the program's Python, such as that of a virtual environment with wheels.
"""

import functools
import json
import os
import sys
from pathlib import Path

import service

from support import CLQ
from support.blas import PRELOAD, Tally

PYTHON = os.environ.get("CLQ_BENCH_PYTHON", sys.executable)
PROGRAM = Path(__file__).with_name("drop_in.py")
CPU_ORDERS = [64, 256, 512, 1024]
GPU_ORDERS = [64, 128, 256, 512, 1024, 2048, 4096, 8000]
# Where a product takes about a millisecond, one process can be a tenth faster than the next.
ROUNDS, NOISY_ROUNDS, NOISY_ORDERS = 3, 9, (512, 1024)


def compare(name, order):
    """Every call counts, so the library pays for its trials. The best round is kept."""
    ways = {
        "bare": ([], {}),
        "preloaded": ([], PRELOAD),
        "under clq exec": ([CLQ, "exec", "--blas", "--"], {}),
    }
    runs = {way: [] for way in ways}
    with service.started() as (daemon, _):
        tally = Tally(daemon)
        for _ in range(NOISY_ROUNDS if name == "product" and order in NOISY_ORDERS else ROUNDS):
            for way, (prefix, env) in ways.items():
                env = {**env, "CLQ_BLAS_MIN_FLOPS": None}
                done = daemon.run(*prefix, PYTHON, PROGRAM, name, order, env=env, timeout=600)
                assert "libclq-blas:" not in done.stderr, done.stderr
                runs[way].append(json.loads(done.stdout))
        jobs = tally["jobs_done"]
    bare = runs.pop("bare")

    def best(runs, figure):
        return min(run[figure] for run in runs)

    figures = {"bare ms": 1e3 * best(bare, "mean_s")}
    for way, ours in runs.items():
        figures[way] = best(bare, "mean_s") / best(ours, "mean_s")
        figures[f"{way}, the first call"] = best(bare, "first_s") / best(ours, "first_s")
    figures["jobs a call"] = jobs / sum(run["calls"] for ours in runs.values() for run in ours)
    return figures


def measures(gpu):
    return {
        f"drop-in {name} f64 {order}": functools.partial(compare, name, order)
        for name in ("product", "inv")
        for order in (GPU_ORDERS if gpu else CPU_ORDERS)
    }
