"""Users' own kernels."""

import re

import numpy as np
import pytest

import clq
from support import CLQ, ROOT, wait_until
from support.layer import LAUNCH_NS

EXAMPLES = ROOT / "client/examples"
SWING = (EXAMPLES / "oscillators.cl").read_text()
OMEGA = np.linspace(1, 2, 8)

IDS = """
ulong8 where(uint d) {
    return (ulong8)(get_global_id(d), get_group_id(d), get_num_groups(d), get_global_size(d),
                    get_local_id(d), get_global_offset(d), 0, 0);
}
kernel void ids(global ulong8 *out) {
    local uint passed[12];
    size_t me = get_local_id(0) + 2 * get_local_id(1) + 6 * get_local_id(2);
    size_t at = (get_global_id(2) * 45 + get_global_id(1)) * 28 + get_global_id(0);
    passed[me] = me;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint d = 0; d < 3; d++)
        out[3 * at + d] += where(d) + (ulong8)(0, 0, 0, 0, 0, 0, passed[11 - me] + me, 1);
}"""


def swing(conn, steps, **options):
    state = np.tile([1.0, 0.0], (len(OMEGA), 1))
    arguments = clq.InOut(state), OMEGA, np.float64(1e-6)
    sizes = {"global_size": len(OMEGA), "local_size": 4}
    return conn.submit_run(SWING, "swing", *arguments, steps=steps, **sizes, **options)


@pytest.mark.anydevice
def test_slices_look_like_one_launch_and_each_item_runs_once(conn):
    """Even a large GPU needs several slices for these groups."""
    out = np.zeros((82, 45, 28, 3, 8), "u8")
    sizes = {"global_size": (28, 45, 82), "local_size": (2, 3, 2)}
    conn.run(IDS, "ids", clq.InOut(out), **sizes)
    for axis, (size, local) in enumerate([(28, 2), (45, 3), (82, 2)]):
        ids = np.indices(out.shape[:3])[2 - axis]
        for column, wanted in enumerate(
            [ids, ids // local, size // local, size, ids % local, 0, 11, 1]
        ):
            assert (out[..., axis, column] == wanted).all(), (axis, column)


@pytest.mark.anydevice
def numbered(conn, first_line):
    source = (
        first_line + "\nkernel void k(global uint *x) { x[get_global_id(0)] = get_global_id(0); }"
    )
    out = np.zeros(1 << 14, "u4")
    conn.run(source, "k", clq.Out(out), global_size=out.size)
    return out


@pytest.mark.anydevice
@pytest.mark.parametrize(
    "first_line",
    [
        "#undef get_global_id",
        "#undef get_global_id\n#define get_global_id(d) ((int)get_global_id(d))",
    ],
)
def test_a_source_that_reaches_the_drivers_own_index_is_refused(conn, first_line):
    with pytest.raises(clq.Error, match="undefines or wraps get_global_id"):
        numbered(conn, first_line)


@pytest.mark.anydevice
def test_a_source_may_make_one_index_of_others(conn):
    own = "#define get_global_id(d) (get_group_id(d) * get_local_size(d) + get_local_id(d))"
    assert np.array_equal(numbered(conn, "#undef get_global_id\n" + own), np.arange(1 << 14))


def test_the_oscillators_follow_the_closed_form_over_fifty_million_steps(daemon):
    np.save(daemon.dir / "state.npy", np.asfortranarray(np.tile([1.0, 0.0], (len(OMEGA), 1))))
    np.save(daemon.dir / "omega.npy", OMEGA)
    words = "swing --global 8 --local 4 --steps 50000000"
    words += " inout:state.npy:swung.npy in:omega.npy f64:1e-6"
    figures = daemon.clq_json("run", EXAMPLES / "oscillators.cl", *words.split())
    exact = np.stack([np.cos(50 * OMEGA), -OMEGA * np.sin(50 * OMEGA)], axis=1)
    assert np.abs(np.load(daemon.dir / "swung.npy") - exact).max() < 1e-8
    assert figures["slices"] > 20


@pytest.mark.anydevice
def test_reaction_diffusion_in_lockstep_matches_numpy(conn):
    fields = np.zeros((2, 48, 64, 2), "f4")
    fields[0] = np.random.default_rng(1).uniform(0, 0.5, fields.shape[1:])
    now = fields[0].astype("f8")
    for _ in range(50):
        around = sum(np.roll(now, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        u, v = now[..., 0], now[..., 1]
        reaction = np.stack([0.04 * (1 - u) - u * v * v, u * v * v - 0.1 * v], axis=-1)
        now = now + [0.16, 0.08] * (around - 4 * now) + reaction
    source, rates = (EXAMPLES / "gray_scott.cl").read_text(), np.float32([0.04, 0.06])
    conn.run(
        source,
        "react",
        clq.InOut(fields),
        *rates,
        global_size=(64, 48),
        steps=50,
        lockstep=True,
        budget_ms=0.02,
    )
    assert np.abs(fields[0] - now).max() < 1e-4


def test_a_lost_device_resumes_from_a_snapshot_with_the_same_bits(start_daemon, layer):
    daemon = start_daemon(env=layer.env, budget_ms=4)
    conn = daemon.connect()
    expected = swing(conn, 10**7).wait()
    daemon.configure(budget_ms=4, duty_percent=5)
    daemon.clq("reload")
    mark = layer.mark()
    job = swing(conn, 10**7)
    wait_until(lambda: (layer.commands(mark)["kind"] == b"read").any())
    rule = layer.add("dead", "kernel *", skip=1, count=1)
    before = job.progress()
    wait_until(lambda: job.info().retries)
    assert rule.fired and job.progress() >= before / 2 > 0
    daemon.configure(budget_ms=4)
    daemon.clq("reload")
    assert job.wait().tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "body, cause",
    [
        ("for (float t = *x; t < 5e7f; t++) *x += 1;", "one work-group alone.*--steps"),
        ("x[1L << 44] = 1;", "signal"),
    ],
)
def test_a_kernel_that_hangs_or_crashes_fails_alone(start_daemon, body, cause):
    # A sanitized daemon would turn the signal into an exit status.
    env = {"ASAN_OPTIONS": "handle_segv=0"}
    conn = start_daemon(env=env, budget_ms=8, watchdog_ms=1500).connect()
    bystander, x = swing(conn, 10**6), np.zeros(1, "f4")
    source = f"kernel void bad(volatile global float *x) {{ {body} }}"
    bad = conn.submit_run(source, "bad", clq.InOut(x), global_size=1)
    with pytest.raises(clq.Error, match=cause):
        bad.wait()
    assert x[0] == 0 and bad.info().retries == (2 if cause == "signal" else 0)
    assert np.allclose(bystander.wait()[:, 0], np.cos(OMEGA))
    (device,) = conn.devices()
    assert (device["budget_ms"], device["resets"]) == (8, 0)


def test_it_takes_turns_with_other_jobs_and_can_be_cancelled(conn):
    job = swing(conn, 10**15)
    wait_until(lambda: job.info().state == "running")
    assert conn.reduce("sum", np.ones(100, "f4")) == 100
    job.cancel()
    with pytest.raises(clq.Error, match="cancelled"):
        job.wait()


def test_a_compile_error_has_the_users_file_and_line(daemon):
    (daemon.dir / "mine.cl").write_text("kernel void k(global int *x)\n{\n\t*x = missing;\n}\n")
    assert "mine.cl:3:" in daemon.clq("run", "mine.cl", "k", "--global", 1, status=1).stderr
    (daemon.dir / "mine.cl").write_text("kernel void k(global int *x)\n{\n\t*x = 1;")
    assert "mine.cl:3:" in daemon.clq("run", "mine.cl", "k", "--global", 1, status=1).stderr


def test_integers_pass_through_and_wrong_arguments_are_named(daemon):
    source = "kernel void add(global int *x, short n) { x[get_global_id(0)] += n; }"
    (daemon.dir / "add.cl").write_text(source)
    np.save(daemon.dir / "ints.npy", np.arange(6, dtype=">i4"))
    array, result = "inout:ints.npy:added.npy", daemon.dir / "added.npy"
    for words, cause in [
        (f"add {array}", "2 parameters, but was given 1"),
        (f"add {array} f32:1", "short n, but was given a scalar of float"),
        ("add i32:1 i16:1", "int* x, but was given a scalar"),
        (f"add {array} i16:40000", "not a value of type i16"),
        (f"sub {array} i16:1", "it has: add"),
        (f"add {array} i16:1 --local 4", "does not divide"),
        ("add --steps 2", "first_step"),
    ]:
        assert cause in daemon.clq("run", "add.cl", "--global", 6, *words.split(), status=2).stderr
    assert not result.exists()
    daemon.clq("run", "add.cl", "add", "--global", 6, array, "i16:-3")
    assert np.load(result).tolist() == [-3, -2, -1, 0, 1, 2]
    assert np.load(result).dtype == "i4"


def test_a_random_generators_state_keeps_all_its_bits(daemon):
    (daemon.dir / "flip.cl").write_text(
        "kernel void k(global ulong *x) { x[get_global_id(0)] ^= 1; }"
    )
    np.save(daemon.dir / "seeds.npy", np.array([2**64 - 1, 2**53 + 2], ">u8"))
    for result in ("flipped.npy", "flipped.txt"):
        daemon.clq("run", "flip.cl", "k", "--global", 2, f"inout:seeds.npy:{result}")
    flipped = np.load(daemon.dir / "flipped.npy")
    assert flipped.dtype == "u8" and flipped.tolist() == [2**64 - 2, 2**53 + 3]
    assert (daemon.dir / "flipped.txt").read_text().split() == [str(n) for n in flipped.tolist()]


MANDELBROT = """
kernel void k(global uint *turns, global uint *slices) {
    int x = get_global_id(0), y = get_global_id(1);
    float2 c = (float2)(x, y) * (3.0f / 1024) - (float2)(2, 1.5f), z = 0;
    uint n = 0;
    for (; n < 100 && z.x * z.x + z.y * z.y < 4; n++)
        z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    turns[y * 1024 + x] = n;
    /* Without clq's macro, the offset is the number of the slice's first group. */
#pragma push_macro("get_global_offset")
#undef get_global_offset
    slices[y * 1024 + x] = get_global_offset(0);
#pragma pop_macro("get_global_offset")
}"""


@pytest.mark.anydevice
def test_every_large_slice_of_a_fractal_is_a_fair_sample_of_it(conn):
    turns, slices = np.zeros((2, 1024 * 1024), "u4")
    conn.run(MANDELBROT, "k", clq.InOut(turns), clq.InOut(slices), global_size=(1024, 1024))
    assert turns.min() > 0 and abs((turns == 100).mean() * 9 - 1.55) < 0.02  # the set's area
    items, work = np.bincount(slices), np.bincount(slices, turns)
    large = items >= max(64 * 64, items.max() / 4)
    shares = work[large] / items[large] / turns.mean()
    assert items[large].sum() > 0 and (shares > 0.5).all() and (shares < 2).all()


def test_a_wave_that_passes_the_budget_runs_alone_and_is_reported(start_daemon, layer):
    daemon = start_daemon(env=layer.simulate_clock(unit_us=30_000), budget_ms=8)
    (daemon.dir / "k.cl").write_text("kernel void k(void) {}")
    message = daemon.clq("run", "k.cl", "k", "--global", 5 * 64).stderr
    assert re.search(r"even the smallest slice took 30(\.0+)? ms, over the budget of 8 ms", message)
    assert layer.commands()["device_ns"].tolist() == [30_000_000 + LAUNCH_NS] * 5


@pytest.mark.anydevice
def test_the_manuals_examples_run_as_written(daemon, conn):
    manual = (ROOT / "docs/kernels.md").read_text()
    shell, python, _ = re.findall(r"```\w+\n(.*?)```", manual, re.S)
    state, omega = np.tile([1.0, 0.0], (4096, 1)), np.linspace(1, 2, 4096)
    (daemon.dir / "oscillators.cl").write_text(SWING)
    np.save(daemon.dir / "state.npy", state)
    np.save(daemon.dir / "omega.npy", omega)
    exec(
        python,
        {"clq": clq, "np": np, "conn": conn},
        {"source": SWING, "state": state, "omega": omega},
    )
    daemon.run("sh", "-c", shell, env={"PATH": f"{CLQ.parent}:/usr/bin:/bin"})
    assert np.allclose(state[:, 0], np.cos(omega), atol=1e-7)
    assert np.array_equal(np.load(daemon.dir / "result.npy"), state)


@pytest.mark.anydevice
def test_groups_past_the_first_65535_each_run_once(conn):
    """PoCL compiles small launches as if their offsets had 16 bits."""
    source = "kernel void k(global int *x) { x[get_global_id(1) * 301 + get_global_id(0)] += 1; }"
    x = clq.InOut(np.zeros((700, 301), "i4"))
    assert (conn.run(source, "k", x, global_size=(301, 700), local_size=(1, 1)) == 1).all()
