"""The Fortran module: its example, and its agreement with clq.h."""

import re

from support import BUILD, ROOT

MODULE = ROOT / "client/fortran/clq.f90"
FLAGS = ["-std=f2018", "-Wall", "-Wextra", "-Werror", "-fcheck=bounds"]


def build(place, source):
    place.run("gfortran", *FLAGS, MODULE, source, BUILD / "lib/libclq-client.a", "-o", "fortran")
    return place.dir / "fortran"


def test_the_example_finds_the_stationary_distribution(daemon, sandbox):
    program = build(sandbox, MODULE.with_name("markov.f90"))
    said = dict(line.split(": ", 1) for line in daemon.run(program).stdout.splitlines())
    assert float(said["largest error"]) < 1e-14
    assert said["total probability"] == "1.000000000000"
    assert int(said["bytes uploaded in the last step"]) == 300 * 8
    assert said["device"] == daemon.devices()[0]["name"]
    assert f"cannot reach clqd at {sandbox.socket}" in sandbox.run(program, status=1).stderr


def test_a_section_with_gaps_is_refused(sandbox):
    (sandbox.dir / "gaps.f90").write_text(
        "use clq\nreal, target :: a(4, 4) = 0\ntype(clq_tensor) :: t\n"
        "t = clq_view(a(:, 2:3))\nprint *, t%shape(:2), t%strides(:2)\n"
        "t = clq_view(a(2:3, :))\nend\n"
    )
    result = sandbox.run(build(sandbox, "gaps.f90"), status=1)
    assert result.stdout.split() == ["4", "2", "1", "4"]
    assert "not contiguous" in result.stderr


def test_constants_and_layouts_are_those_of_the_header(sandbox):
    text = MODULE.read_text()
    pairs = [(name, name) for name in sorted(set(re.findall(r"\bCLQ_[A-Z0-9_]+", text)))]
    types = dict(re.findall(r"type, bind\(c\) :: (\w+)\n(.*?)end type", text, re.S))
    for name, body in types.items():
        pairs.append((f"sizeof(struct {name})", f"c_sizeof(a_{name})"))
        for field in re.findall(r"(\w+)(?:\(\w+\))? = ", body):
            offset = f"loc(a_{name}%{field}) - loc(a_{name})"
            pairs.append((f"offsetof(struct {name}, {field})", offset))
            if field == "size":
                pairs.append((f"sizeof(struct {name})", f"a_{name}%size"))
    in_c = [f'printf("%ld\\n", (long)({c}));' for c, _ in pairs]
    in_fortran = [f"type({name}) :: a_{name}" for name in types]
    in_fortran += [f"print *, {fortran}" for _, fortran in pairs]
    (sandbox.dir / "a.c").write_text(
        "\n".join(["#include <clq.h>", "#include <stdio.h>", "int main(void) {", *in_c, "}"])
    )
    (sandbox.dir / "b.f90").write_text("\n".join(["use clq", *in_fortran, "end"]))
    sandbox.run("cc", f"-I{ROOT}/client/include", "a.c", "-o", "a")
    sandbox.run("gfortran", MODULE, "b.f90", BUILD / "lib/libclq-client.a", "-o", "b")
    a, b = (list(zip(pairs, sandbox.run(f"./{name}").stdout.split())) for name in "ab")
    assert a == b and len(a) == len(pairs) > 100
