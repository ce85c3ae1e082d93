"""The oscillators through clq against one unsliced launch, on the first platform's first device.

Usage: own_kernel.py [ITEMS [STEPS]]. The launch may trip a watchdog: use a device without one.
"""

import ctypes as c
import json
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import support
from support.daemon import Daemon

import clq  # isort: skip

SOURCE = (support.ROOT / "client/examples/oscillators.cl").read_text()
BUDGET_MS, LOCAL, DT = 8, 64, 1e-6


def unsliced(state, omega, steps):
    """Returns the launch's seconds, and leaves the result in `state`."""
    cl, size = c.CDLL("libOpenCL.so.1"), c.c_size_t

    def make(name, *arguments):
        function = getattr(cl, f"clCreate{name}")
        function.restype = c.c_void_p
        return c.c_void_p(function(*arguments, None))

    platform, device = c.c_void_p(), c.c_void_p()
    cl.clGetPlatformIDs(1, c.byref(platform), None)
    cl.clGetDeviceIDs(platform, size(0xFFFFFFFF), 1, c.byref(device), None)
    context = make("Context", None, 1, c.byref(device), None, None)
    queue = make("CommandQueue", context, device, size(0))
    program = make("ProgramWithSource", context, 1, c.byref(c.c_char_p(SOURCE.encode())), None)
    assert cl.clBuildProgram(program, 0, None, None, None, None) == 0
    kernel, copy_host = make("Kernel", program, b"swing"), size(32)
    arrays = [make("Buffer", context, copy_host, size(a.nbytes), a.ctypes) for a in (state, omega)]
    sizes = c.byref(size(len(omega))), c.byref(size(LOCAL))
    for count in (0, steps):  # the first launch compiles
        for index, value in enumerate([size(0), size(count), *arrays, c.c_double(DT)]):
            assert cl.clSetKernelArg(kernel, index, size(8), c.byref(value)) == 0
        start = time.perf_counter()
        assert cl.clEnqueueNDRangeKernel(queue, kernel, 1, None, *sizes, 0, None, None) == 0
        cl.clFinish(queue)
    seconds = time.perf_counter() - start
    whole = size(0), size(state.nbytes), state.ctypes
    assert cl.clEnqueueReadBuffer(queue, arrays[0], 1, *whole, 0, None, None) == 0
    return seconds


def main(items=256, steps=5_000_000):
    omega = np.linspace(1, 2, items)
    plain, sliced = (np.tile([1.0, 0.0], (items, 1)) for _ in range(2))
    with Daemon(budget_ms=BUDGET_MS) as daemon:
        conn, arguments = daemon.connect(), (clq.InOut(sliced), omega, np.float64(DT))
        range_ = {"global_size": items, "local_size": LOCAL, "device": 0}
        job = conn.submit_run(SOURCE, "swing", *arguments, steps=steps, **range_)
        job.wait()
        info, events = job.info(), json.loads(conn.query("trace"))["traceEvents"]
    seconds = unsliced(plain, omega, steps)
    assert np.allclose(plain, sliced) and np.allclose(plain[:, 0], np.cos(omega * steps * DT))
    median_ms = np.median([event["dur"] for event in events if event["name"] == "run"]) / 1000
    print(
        f"{info.device}: {info.run_ns / 1e9:.2f} s sliced, {seconds:.2f} s unsliced, "
        f"ratio {info.run_ns / 1e9 / seconds:.2f}; {info.over_budget} of {info.slices} slices over "
        f"{BUDGET_MS} ms, the longest {info.longest_slice_ns / 1e6:.1f}, the median {median_ms:.1f}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
