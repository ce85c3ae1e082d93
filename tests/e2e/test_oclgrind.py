"""Every portable kernel is clean under Oclgrind's race, bounds and uninitialised-value checks."""

import re
from pathlib import Path

import pytest

from support import ROOT, cases
from support.cases import seeded
from support.runner import Runner

ICD = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
CHECKS = {f"OCLGRIND_{name}": "1" for name in ("DATA_RACES", "UNINITIALIZED", "CHECK_API")}

pytestmark = pytest.mark.skipif(not ICD.exists(), reason="Oclgrind is not installed")


def tiny_cases(rng):
    for dtype in ("f16", "f32", "c128"):
        yield cases.gemm(rng, dtype, 35, 33, 19, beta=2, conj_a=True)
        yield cases.gemm(rng, dtype, 2, 1, 1100)
    yield cases.conv(rng, "f32", (2, 3, 5, 6), (33, 3, 3, 2), bias=True, pad=1, relu=True)
    yield cases.conv(rng, "f32", (1, 3, 5, 6), (3, 1, 3, 3), groups=3, pad=1, boundary="wrap")
    kinds = ("sum", "var", "prod", "argmin", "norm2", "logsumexp")
    for kind, dtype in zip(kinds, ("f16", "f32", "c64", "f32", "c128", "f64")):
        yield cases.reduce(rng, dtype, kind, (2, 1100), 1)
        yield cases.reduce(rng, dtype, kind, (140, 5), 0)


def test_kernels_are_clean(start_daemon, layer, rung, tmp_path):
    (tmp_path / "oclgrind.icd").write_text(f"{ICD}\n")
    report = tmp_path / "report"
    env = {**layer.env, **CHECKS, "OCL_ICD_VENDORS": tmp_path, "OCLGRIND_LOG": report}
    daemon = start_daemon(env=env, rung=rung, watchdog_ms="off")
    assert "Oclgrind" in daemon.devices()[0]["name"]
    run, rng = Runner(daemon.connect(), rung), seeded("oclgrind")
    for case in tiny_cases(rng):
        run(case)
        assert report.read_text()[:4000] == "", case

    sources = "".join(path.read_text() for path in (ROOT / "kernels").rglob("*.cl"))
    kernels = set(re.findall(r"^KERNEL\s+(\w+)\(", sources, re.MULTILINE))
    assert kernels == {name.decode() for name in layer.commands()["name"] if name}
