"""GEMM, convolution and reductions on NumPy arrays, run by clqd in slices.

with clq.Connection() as conn:
    a = conn.array(values, "float32")  # in shared memory
    product = conn.matmul(a, a.T)
    job = conn.submit_reduce("sum", a, axis=0)
    sums = job.wait()
"""

from ._abi import Code, Error
from ._connection import Connection
from ._job import Job, JobInfo

__all__ = ["Code", "Connection", "Error", "Job", "JobInfo"]
