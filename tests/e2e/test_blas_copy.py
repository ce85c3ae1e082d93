"""libclq-blas's COPY, which shares long strided copies among threads. It needs no daemon."""

import os

import pytest

from support.blas import PRELOAD, python

# copy() makes a call within one array, and compares all of that with a plain loop's result.
COPY = """
import ctypes as c

def copy(name, memory, n, x, incx, y, incy):
    def at(first):
        return c.c_void_p(memory[first:].ctypes.data)
    expected = memory.copy()
    for i in range(n):
        to, source = (first + (i + 1 - n if inc < 0 else i) * inc
                      for first, inc in [(y, incy), (x, incx)])
        expected[to] = expected[source]
    n, incx, incy = (c.byref(c.c_int64(value)) for value in (n, incx, incy))
    getattr(c.CDLL(None), name)(n, at(x), incx, at(y), incy)
    assert memory.tobytes() == expected.tobytes()
"""


@pytest.mark.parametrize("name", ["{}copy_64_", "scipy_{}copy_64_"])
def test_copy_does_what_the_reference_does(sandbox, name):
    script = f"""
for letter, dtype in zip("sdcz", ["f4", "f8", "c8", "c16"]):
    for arguments in [
        (2051, 0, 257, 600_000, 1), (2051, 600_000, 1, 0, 257), (2051, 0, 257, 600_000, 3),
        (2051, 0, -257, 600_000, 1), (2051, 0, 257, 600_000, -2), (2051, 257, 257, 0, 257),
        (2051, 0, 257, 600_000, 0), (2051, 600_000, 0, 0, 257),
        (5, 0, 1, 9, 1), (5, 0, 2, 20, -3), (0, 0, 1, 9, 1), (-1, 0, 1, 9, 1),
    ]:
        memory = (np.arange(610_000) * (1 + 2j if letter in "cz" else 1)).astype(dtype)
        copy({name!r}.format(letter), memory, *arguments)
"""
    assert python(sandbox, COPY + script, PRELOAD).stderr == ""


@pytest.mark.skipif(len(os.sched_getaffinity(0)) == 1, reason="one core has no helpers")
def test_helpers_come_and_go_among_threads_and_forks(sandbox):
    script = """
        import ctypes as c
        from concurrent.futures import ThreadPoolExecutor
        dcopy, n = c.CDLL(None).scipy_dcopy_64_, 2100
        a = np.arange(n * 200.0).reshape(n, 200)
        count, pitch, one = (c.byref(c.c_int64(value)) for value in (n, 200, 1))
        def threads():
            return len(os.listdir("/proc/self/task"))
        def transpose(_=None):
            out, most = np.zeros((200, n)), 0
            for column, row in zip(a.T, out):
                dcopy(count, column.ctypes, pitch, row.ctypes, one)
                most = max(most, threads())
            assert np.array_equal(out, a.T)
            return most
        def see_helpers():
            alone = threads()
            while transpose() == alone:
                pass
            while threads() > alone:
                time.sleep(0.001)
        see_helpers()
        with ThreadPoolExecutor(3) as pool:
            results = pool.map(transpose, range(30))
            if not (child := os.fork()):
                try:
                    signal.alarm(30)
                    see_helpers()
                    os._exit(0)
                finally:
                    os._exit(1)
            list(results)
        assert os.waitpid(child, 0)[1] == 0
    """
    assert "libclq-blas" not in python(sandbox, script, PRELOAD).stderr
