"""Devices with tiny work-groups, little local memory, no f64 or few cores."""

import os

import numpy as np
import pytest

import clq
from support import cases, systems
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
@pytest.mark.thorough("16")
def test_a_small_work_group_limit(start_daemon, limit):
    daemon = start_daemon(env={"POCL_MAX_WORK_GROUP_SIZE": limit}, rung="gpu")
    assert daemon.devices()[0]["facts"]["max_work_group_size"] == limit
    exercise(daemon)


def test_little_local_memory(start_daemon, layer):
    layer.add("limit", "LOCAL_MEM_SIZE", 1024)
    daemon = start_daemon(env=layer.env, rung="gpu")
    assert daemon.devices()[0]["facts"]["local_memory_bytes"] == 1024
    exercise(daemon)


@pytest.mark.thorough
def test_solving_keeps_its_rung_in_little_local_memory(start_daemon, layer):
    layer.add("limit", "LOCAL_MEM_SIZE", 1024)
    a = systems.noise(seeded(), "f4", 70, 70)
    job = start_daemon(env=layer.env, rung="gpu").connect().submit_inv(a)
    assert systems.solution_ratio(a, job.wait(), None) < systems.THRESHOLD
    assert job.info().rung == "gpu"


@pytest.mark.parametrize("floats", [4, 8, 16])
@pytest.mark.thorough("4")
def test_the_cpu_rung_at_each_vector_width(start_daemon, layer, floats):
    layer.add("limit", "NATIVE_VECTOR_WIDTH_FLOAT", floats)
    daemon = start_daemon(env=layer.env, rung="cpu")
    run, rng = Runner(daemon.connect(), "cpu"), seeded(floats)
    run(cases.gemm(rng, "f32", 131, 70, 300), rng)
    run(cases.conv(rng, "f64", (2, 6, 13, 17), (20, 6, 3, 3), pad=1), rng)
    blocks = {each["variant"].split()[-1] for each in daemon.devices()[0]["kernels"]}
    assert blocks == {4: {"6x8", "6x4"}, 8: {"6x16", "6x8"}, 16: {"6x64", "6x32"}}[floats]


def test_without_f64_such_jobs_are_refused_by_name_and_the_rest_run(start_daemon, layer):
    layer.add("no_f64", "")
    run = exercise(start_daemon(env=layer.env))
    for dtype in ("f8", "c16"):
        with pytest.raises(clq.Error, match="f64") as caught:
            run.conn.reduce("sum", np.ones(3, dtype))
        assert caught.value.code == clq.Code.ENODEVICE
    run(cases.gemm(seeded("c64"), "c64", 40, 40, 40))


def thread_cores(daemon):
    assert daemon.connect().reduce("sum", np.ones(9, "f4")) == 9
    threads = os.listdir(f"/proc/{daemon.devices()[0]['worker_pid']}/task")
    return {frozenset(os.sched_getaffinity(int(thread))) for thread in threads}


@pytest.mark.skipif(
    not 1 < len(os.sched_getaffinity(0)) == os.sysconf("SC_NPROCESSORS_CONF"),
    reason="it needs all of several cores",
)
def test_pocl_gets_a_core_for_each_thread_unless_the_user_has_other_plans(start_daemon):
    cores = frozenset(os.sched_getaffinity(0))
    assert thread_cores(start_daemon()) == {cores, *(frozenset([core]) for core in cores)}
    assert thread_cores(start_daemon(prefix=["taskset", "-c", "1"])) == {frozenset([1])}
    for env in ({"POCL_AFFINITY": 0}, {"POCL_MAX_PTHREAD_COUNT": len(cores) + 1}):
        assert thread_cores(start_daemon(env=env)) == {cores}
