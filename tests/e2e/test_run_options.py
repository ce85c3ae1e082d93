"""Defines, included files, zeroed outputs, local memory, vectors and printf."""

import io
import json
import os
import sys

import numpy as np
import pytest

import clq

SUMS = """#include "sizes.h"
kernel void sums(global float *out, local float *shared, float4 v, short3 w)
{
    size_t me = get_local_id(0);
    shared[me] = TWICE(v.w) + w.z + OFFSET + FLAG * me;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me % 2 == 0)
        out[get_global_id(0)] += shared[GROUP - 1 - me];
    if (get_global_id(0) == 5)
        printf("item %d says \\x1b hello\\n", (int)get_global_id(0));
}
"""
HEADERS = {
    "sizes.h": "#pragma once\n#include <deep/group.h>\nconstant int once = 1;\n",
    "more/deep/group.h": '#ifndef GROUP\n#include "four.h"\n#include <sizes.h>\n#endif',
    "more/deep/four.h": '\ufeff#define GROUP 4\r\n#if 0\r\n#include "absent.h"\r\n#endif\r\n',
}
SUMMED = [[141, 0, 139, 0]] * 3
SAID = "item 5 says \x1b hello\n"


def files_write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


@pytest.fixture
def with_printf(daemon):
    if daemon.devices()[0]["facts"]["version"].startswith("OpenCL 1.1"):
        pytest.skip("OpenCL 1.1 has no printf")


@pytest.mark.anydevice
@pytest.mark.usefixtures("with_printf")
def test_the_command_takes_them_all(daemon):
    """The daemon has another working folder, so only the client can find these files."""
    files_write(daemon.dir / "src", {"sums.cl": SUMS, **HEADERS})
    words = "run src/sums.cl sums --global 12 --local 4 -I src/more -DFLAG -D OFFSET=100"
    words += " --define TWICE(x)=2*x out:f32:3x4:{} local:16 f32x4:1,2,3,4 i16x3:10,20,30"
    assert daemon.clq(*words.format("sums.npy").split()).stdout == SAID
    sums = np.load(daemon.dir / "sums.npy")
    assert sums.tolist() == SUMMED and sums.dtype == "f4"
    assert "hello" not in daemon.log()

    piped = daemon.clq(*words.format("-").split(), errors=None)
    assert np.load(io.BytesIO(piped.stdout)).tolist() == SUMMED and SAID.encode() in piped.stderr
    figures = json.loads(daemon.clq(*words.format("sums.npy").split(), "--json").stdout)
    assert (figures["uploaded_bytes"], figures["downloaded_bytes"]) == (0, 48)

    screen, terminal = os.openpty()
    daemon.clq(*words.format("sums.npy").split(), capture_output=False, stdout=terminal)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert shown.readline() == b"item 5 says ? hello\r\n"


@pytest.mark.anydevice
@pytest.mark.usefixtures("with_printf")
def test_python_takes_them_all_and_sees_a_changed_header(conn, tmp_path, capsys, monkeypatch):
    files_write(tmp_path, HEADERS)
    out = np.full((3, 4), np.nan, "f4")
    vectors = clq.Vector(np.float32([1, 2, 3, 4])), clq.Vector(np.int16([10, 20, 30]))

    def submit(local_bytes=16, out=clq.Out(out), vectors=vectors):  # noqa: B008
        return conn.submit_run(
            SUMS,
            "sums",
            *(out, clq.Local(local_bytes) if local_bytes else np.zeros(4, "f4"), *vectors),
            global_size=12,
            local_size=4,
            defines={"FLAG": None, "OFFSET": 100, "TWICE(x)": "2*x"},
            include_dirs=[tmp_path, tmp_path / "more"],
        )

    job = submit()
    assert job.wait() is job.wait() is out and out.tolist() == SUMMED
    assert capsys.readouterr().out == job.printed() == SAID
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    submit().wait()
    assert capsys.readouterr().out == "item 5 says ? hello\n"
    for changes, cause in [
        ({"local_bytes": 2**31}, "bytes of local memory, and the device has"),
        ({"local_bytes": None}, "shared, a __local pointer; give it a size"),
        ({"out": clq.Local(4)}, "out, but was given local memory"),
        ({"vectors": vectors[::-1]}, "float4 v, but was given a scalar of short3"),
        ({"vectors": (clq.Vector(np.float32([1, 2])), vectors[1])}, "does not take these 8 bytes"),
    ]:
        with pytest.raises(clq.Error, match=cause):
            submit(**changes).wait()
    (tmp_path / "more/deep/four.h").write_text("#error changed")
    with pytest.raises(clq.Error, match="does not compile") as failure:
        submit().wait()
    assert "deep/four.h:1:" in failure.value.log


@pytest.mark.anydevice
@pytest.mark.parametrize(
    "source, place",
    [
        ('#if 0\n#include "three.h"\n#endif\nmissing x;', "k.cl:4:"),
        ('/* \n#include "bad.h"\n */ # include /**/ "three.h" /*\n*/\nmissing x;', "k.cl:5:"),
        ('// \\\n#include "bad.h"\n#include "absent.h"', 'k.cl:3:2: "absent.h" is not in any'),
        ('#include "three.h"\n#include "bad.h"', "bad.h:2:"),
    ],
)
def test_a_compile_error_keeps_its_file_and_line(daemon, source, place):
    files_write(daemon.dir, {"k.cl": source, "three.h": "\n\n\n", "bad.h": "\nmissing y;"})
    said = daemon.clq("run", "k.cl", "k", "--global", 1, "-D", "UNUSED", status=1).stderr
    assert place in said.replace(" error:", "") and ("bad.h" in said) == ("bad.h" in place)


@pytest.mark.parametrize(
    "words, cause",
    [
        (["out:f32:4"], "is not out:TYPE:SHAPE:RESULT"),
        (["out:float:4:x.npy"], "is not out:TYPE:SHAPE:RESULT"),
        (["out:f32:4x-1:x.npy"], "is not out:TYPE:SHAPE:RESULT"),
        (["out:f32:4:x.npy", "out:i8:1:x.npy"], "both write x.npy"),
        (["local:0"], "takes a number of bytes"),
        (["f32x4:1,2,3"], "takes 4 numbers, not 3"),
        (["f32x2:1,2,3"], "takes 2 numbers, not 3"),
        (["f32x5:1,2,3,4,5"], "2, 3, 4, 8 or 16"),
        (["u8x2:1,256"], "not a value of type u8"),
        (["-D", "1=2"], "is not NAME or NAME=VALUE"),
        (["-D", "A=1\n#error"], "on one line"),
        (["-I", "nowhere"], "is not a folder"),
    ],
)
def test_bad_words_are_refused(daemon, words, cause):
    (daemon.dir / "k.cl").write_text("kernel void k(void) {}")
    assert cause in daemon.clq("run", "k.cl", "k", "--global", 1, *words, status=2).stderr


@pytest.mark.thorough
def test_includes_that_multiply_without_end_are_refused(conn, tmp_path):
    twice = '#include "{0}.h"\n#include "{0}.h"\n' + " " * 100_000
    files_write(tmp_path, {f"{n}.h": twice.format(n + 1) for n in range(40)})
    with pytest.raises(clq.Error, match="over 16 MiB"):
        conn.run('#include "0.h"', "k", global_size=1, include_dirs=[tmp_path])


TALK = """kernel void talk(global int *x, int lines, long at) {
    for (int i = 0; i < lines; i++) printf("%063d\\n", i);
    if (get_global_id(0) == 1) x[at] = 1;
}"""


def test_printing_is_cut_at_a_mebibyte_and_outlives_a_crash(start_daemon, capsys):
    # A sanitized daemon would turn the signal into an exit status.
    daemon = start_daemon(env={"ASAN_OPTIONS": "handle_segv=0", "POCL_DEVICES": "basic"})
    conn, x = daemon.connect(), clq.InOut(np.zeros(1, "i4"))

    def talk(lines, at=0):
        values = np.int32(lines), np.int64(at)
        conn.run(TALK, "talk", x, *values, global_size=2, local_size=1)

    with pytest.warns(RuntimeWarning, match="printed over 1 MiB"):
        talk(10_000)
    lines = [f"{i:063}\n" for i in range(10_000)] * 2
    assert capsys.readouterr().out == "".join(lines)[: 1 << 20]
    talk(0)
    assert capsys.readouterr().out == ""
    with pytest.raises(clq.Error, match="signal"):
        talk(1, at=1 << 44)
    assert capsys.readouterr().out in (lines[0], lines[0] * 2)
    assert lines[0] not in daemon.log()
