"""The checks that the other tests rely on accept right results and refuse wrong ones."""

import itertools

import numpy as np
import pytest

from support import cases, reference
from support.cases import DTYPES, seeded


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dropped_term_a_nan_and_a_coarser_dtype_are_caught(dtype):
    case = cases.gemm(seeded(dtype), dtype, 9, 7, 40)
    a, b = map(reference.wide, case.inputs)
    right = (a @ b).astype(case.dtype)
    case.check(right)
    with_nan = right.copy()
    with_nan[8, 6] = np.nan
    coarse = right * (1 + 1000 * np.finfo(case.dtype).eps)
    for wrong in (a[:, 1:] @ b[1:], with_nan, coarse):
        with pytest.raises(AssertionError, match="wrong"):
            case.check(wrong.astype(case.dtype))


def test_the_convolution_matches_its_definition():
    x, w = cases.conv(seeded("conv"), "f64", (1, 4, 7), (6, 2, 3), exact=True).inputs
    options = {"stride": 2, "dilation": 3, "pad": (2, 4), "groups": 2, "boundary": "wrap"}
    expected = np.zeros((1, 6, 4))
    for out, at, channel, tap in itertools.product(range(6), range(4), range(2), range(3)):
        source = x[0, out // 3 * 2 + channel, (2 * at + 3 * tap - 2) % 7]
        expected[0, out, at] += source * w[out, channel, tap]
    assert np.array_equal(reference.conv(x, w, **options)[0], expected)
