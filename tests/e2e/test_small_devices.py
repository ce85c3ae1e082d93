"""Devices with tiny work-groups, little local memory or no f64."""

import numpy as np
import pytest

import clq
from support import cases
from support.cases import seeded
from support.runner import Runner


def exercise(daemon, dtype="f32"):
    run, rng = Runner(daemon.connect()), seeded(dtype)
    run(cases.gemm(rng, dtype, 131, 70, 300, beta=2), rng)
    run(cases.conv(rng, dtype, (2, 6, 13, 17), (6, 1, 3, 3), groups=6, pad=1), rng)
    run(cases.reduce(rng, dtype, "var", (3, 5001), 1))
    run(cases.reduce(rng, dtype, "var", (5001, 3), 0))
    assert "self-test failed" not in [each["state"] for each in daemon.devices()[0]["kernels"]]
    return run


@pytest.mark.parametrize("limit", [1, 12, 16])
def test_a_small_work_group_limit(start_daemon, limit):
    daemon = start_daemon(env={"POCL_MAX_WORK_GROUP_SIZE": limit}, rung="gpu")
    assert daemon.devices()[0]["facts"]["max_work_group_size"] == limit
    exercise(daemon)


def test_little_local_memory(start_daemon, layer):
    layer.add("limit", "LOCAL_MEM_SIZE", 1024)
    daemon = start_daemon(env=layer.env, rung="gpu")
    assert daemon.devices()[0]["facts"]["local_memory_bytes"] == 1024
    exercise(daemon)


def test_without_f64_such_jobs_are_refused_by_name_and_the_rest_run(start_daemon, layer):
    layer.add("no_f64", "")
    run = exercise(start_daemon(env=layer.env))
    for dtype in ("f8", "c16"):
        with pytest.raises(clq.Error, match="f64") as caught:
            run.conn.reduce("sum", np.ones(3, dtype))
        assert caught.value.code == clq.Code.ENODEVICE
    run(cases.gemm(seeded("c64"), "c64", 40, 40, 40))
