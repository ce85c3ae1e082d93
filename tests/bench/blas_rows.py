"""A NumPy program with libclq-blas at its default settings, against the same without it.

CLQ_BENCH_PYTHON names the program's Python, such as that of a virtual environment with wheels.
"""

import functools
import json
import os
import sys
from pathlib import Path

import service

from support.blas import PRELOAD, Tally

PYTHON = os.environ.get("CLQ_BENCH_PYTHON", sys.executable)
PROGRAM = Path(__file__).with_name("drop_in.py")
CPU_ORDERS = [64, 256, 512, 1024]
GPU_ORDERS = [64, 128, 256, 512, 1024, 2048, 4096, 8000]
# Where a product takes about a millisecond, one process can be a tenth faster than the next.
ROUNDS, NOISY_ROUNDS, NOISY_ORDERS = 3, 9, (512, 1024)


def compare(name, order):
    """Every call counts, so the library pays for its trials. The best round is kept."""
    bare, preloaded = [], []
    with service.started() as (daemon, _):
        tally = Tally(daemon)
        for _ in range(NOISY_ROUNDS if name == "product" and order in NOISY_ORDERS else ROUNDS):
            for runs, env in [(bare, {}), (preloaded, {**PRELOAD, "CLQ_BLAS_MIN_FLOPS": None})]:
                done = daemon.run(PYTHON, PROGRAM, name, order, env=env, timeout=600)
                assert not done.stderr, done.stderr
                runs.append(json.loads(done.stdout))
        jobs = tally["jobs_done"]

    def best(runs, figure):
        return min(run[figure] for run in runs)

    return {
        "bare ms": 1e3 * best(bare, "mean_s"),
        "speed against bare": best(bare, "mean_s") / best(preloaded, "mean_s"),
        "the first call": best(bare, "first_s") / best(preloaded, "first_s"),
        "jobs a call": jobs / sum(run["calls"] for run in preloaded),
    }


def measures(gpu):
    return {
        f"drop-in {name} f64 {order}": functools.partial(compare, name, order)
        for name in ("product", "inv")
        for order in (GPU_ORDERS if gpu else CPU_ORDERS)
    }
