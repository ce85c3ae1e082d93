"""Unchanged programs, bare and under `clq exec`. unchanged.c has the programs."""

import functools
import json
from statistics import median

import service

from support import BUILD

# The name of the row, the program, its size on a GPU and on a CPU, and its turns.
ROWS = {
    "exec CLBlast c128": ("zgemm", 8192, 256, 3),
    "exec Mandelbrot": ("mandelbrot", 22784, 1024, 1),
    "exec tiny launches": ("tiny", 100_000, 20_000, 5),
    "exec tiny launches after a cut one": ("mixed", 100_000, 20_000, 5),
}
COMPILE_S = 900  # PoCL can take minutes over CLBlast's kernels


def _turn(daemon, command):
    """The longest command is by the layer's own timing, which covers both rounds."""
    bare = json.loads(daemon.run(*command, timeout=COMPILE_S).stdout)
    cut = json.loads(
        daemon.clq("exec", "--report", "cuts.json", "--", *command, timeout=COMPILE_S).stdout
    )
    report = json.loads((daemon.dir / "cuts.json").read_text())
    assert cut["hash"] == bare["hash"], "the results differ"
    return {
        "bare ms": bare["ms"],
        "time against bare": cut["ms"] / bare["ms"],
        "the first time": cut["first_ms"] / bare["first_ms"],
        "longest ms": report["longest_slice_ms"],
        "commands": report["slices"],
        "% inside the budget": 100 - 100 * report["over_budget"] / report["slices"],
    }


def compare(program, gpu_size, cpu_size, count):
    """The medians of so many turns, but for the figures of safety, which are their worst."""
    with service.started() as (daemon, operands):
        command = BUILD / "tests/unchanged", program, gpu_size if operands.gpu else cpu_size
        turns = [_turn(daemon, command) for _ in range(count)]
    worst = {"longest ms": max, "% inside the budget": min}
    return {name: worst.get(name, median)(turn[name] for turn in turns) for name in turns[0]}


def measures():
    return {name: functools.partial(compare, *row) for name, row in ROWS.items()}
