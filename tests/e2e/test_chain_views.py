"""Random chains over overlapping views of one array, against NumPy doing the same in order."""

import numpy as np
import pytest

from support.cases import pick, seeded

pytestmark = pytest.mark.anydevice

SIDE = 24


def views(memory, bank):
    """Square views of one half of the memory: equal ones, transposed ones, partly overlapping."""
    block = memory[bank]
    rows = block[: 2 * SIDE * SIDE].reshape(2 * SIDE, SIDE)
    wide = block[: 2 * SIDE * SIDE].reshape(SIDE, 2 * SIDE)
    return [rows[:SIDE], rows[:SIDE].T, rows[SIDE:], rows[5 : 5 + SIDE], wide[:, ::2], rows[::-2]]


@pytest.mark.parametrize("memory_limit_mb", ["auto", 1])
@pytest.mark.parametrize("seed", range(12))
def test_each_link_sees_what_the_earlier_ones_wrote(shared_daemon, memory_limit_mb, seed):
    rng = seeded("chain views", seed)
    with shared_daemon(memory_limit_mb=memory_limit_mb).connect() as conn:
        expected = rng.integers(-3, 4, (2, 2 * SIDE * SIDE)).astype("f4")
        memory = conn.array(expected)
        shuffle = conn.array(np.eye(SIDE, dtype="f4")[rng.permutation(SIDE)])
        if seed % 2:
            conn.keep(memory)
        links = [
            (pick(rng, (0, 1)), *rng.integers(6, size=2), pick(rng, ("copy", "add", "max")))
            for _ in range(6)
        ]
        chain = conn.chain()
        for bank, source, target, what in links:
            x, out = views(memory, bank)[source], views(memory, 1 - bank)[target]
            if what == "max":
                chain.reduce("max", x, 0, out=out[3])
            else:
                chain.matmul(shuffle, x, out if what == "add" else None, out=out)
        for _ in range(2):
            chain.run(2)
            for bank, source, target, what in 2 * links:
                x, out = views(expected, bank)[source], views(expected, 1 - bank)[target]
                if what == "max":
                    out[3] = x.max(0)
                else:
                    out[...] = shuffle @ x + (out if what == "add" else 0)
            assert np.array_equal(memory, expected)
