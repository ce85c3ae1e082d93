"""An OpenCL program that knows nothing of clq. It runs the scenarios named on its command line.

Each prints its name and what it saw, as one line of JSON.
"""

import hashlib
import json
import os
import sys
import threading
import time
import warnings
from pathlib import Path

os.environ["PYOPENCL_NO_CACHE"] = "1"
warnings.simplefilter("ignore")

import numpy as np  # noqa: E402
import pyopencl as cl  # noqa: E402

SOURCE = Path(__file__).with_suffix(".cl").read_text()
ITEMS, GROUP = 1 << 15, 16
COPY = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
PROFILING = cl.command_queue_properties.PROFILING_ENABLE
OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
COMPLETE = cl.command_execution_status.COMPLETE

device = cl.get_platforms()[0].get_devices()[0]
context = cl.Context([device])
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()


def buffer(array, inside=context):
    return cl.Buffer(inside, COPY, hostbuf=array)


def numbers(inside=context):
    return buffer(np.arange(ITEMS, dtype="u4"), inside)


def digest(memory, through=queue):
    data = np.empty(memory.size, "u1")
    cl.enqueue_copy(through, data, memory)
    return hashlib.sha1(data).hexdigest()


def step(memory, rounds, through=queue, code=program, **more):
    return code.advance(through, (ITEMS,), (GROUP,), memory, np.int32(rounds), **more)


def code_of(call):
    try:
        call()
    except cl.Error as error:
        return error.code
    return 0


def work_items():
    seen = []
    for shape, offset in [
        ((4 * 1001,), None),
        ((4 * 4096,), (2**33,)),
        ((4 * 8, 640), (5, 70001)),
        ((4 * 7, 11, 13), (1, 2, 3)),
        ((4, 1, 500), None),
    ]:
        out = buffer(np.zeros(shape, "u8"))
        local = (4, 1, 1)[: len(shape)]
        program.identify(queue, shape, local, out, np.int32(9), global_offset=offset)
        seen.append(digest(out))
    return seen


def short_last_groups():
    """Needs a device that has them."""
    # Oclgrind takes the format of a printf for a global variable.
    source, version = SOURCE.partition("kernel void blur")[0], "-cl-std=CL2.0"
    built = cl.Program(context, source).build(version)
    reloaded = cl.Program(context, [device], built.binaries).build(version)
    uniform = cl.Program(context, source).build(f"{version} -cl-uniform-work-group-size")
    seen = []
    for code, shape, local, offset in [
        (built, (43,), (4,), None),
        (built, (20,), (4,), (7,)),
        (built, (3, 11), (4, 2), None),
        (built, (5, 7, 3), (2, 3, 2), (1, 2, 3)),
        (built, (4, 4, 2), (2, 3, 1), None),
        (reloaded, (10, 7), (4, 3), (5, 70001)),
    ]:
        out = buffer(np.zeros(shape, "u8"))
        code.identify(queue, shape, local, out, np.int32(1), global_offset=offset)
        seen.append(digest(out))
    refused = code_of(lambda: uniform.advance(queue, (203,), (4,), numbers(), np.int32(1)))
    return seen, refused


def open_local_size():
    x = numbers()
    program.advance(queue, (ITEMS - 64,), None, x, np.int32(50))
    return digest(x)


def images_and_local_memory():
    pixels = np.random.default_rng(1).random((64, 64, 4), "f4")
    image, out = cl.image_from_array(context, pixels, 4), buffer(0 * pixels)
    sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP, cl.filter_mode.NEAREST)
    gate = cl.UserEvent(context)
    row = cl.LocalMemory(16 * GROUP)
    program.blur(queue, (64, 64), (GROUP, 1), image, sampler, out, row, wait_for=[gate])
    image.release()
    del sampler
    gate.set_status(COMPLETE)
    return digest(out)


def arguments_at_the_enqueue():
    """Nothing can run until the gate opens, so an enqueue that blocked would never return."""
    gate, kernel, all_x = cl.UserEvent(context), program.advance, [numbers() for _ in range(40)]
    for rounds, x in enumerate(all_x):
        kernel(queue, (ITEMS,), (GROUP,), x, np.int32(rounds), wait_for=[gate])
    gate.set_status(COMPLETE)
    return [digest(x) for x in all_x]


def queues_that_wait_for_each_other():
    first, second, gate = numbers(), numbers(), cl.UserEvent(context)
    for _ in range(20):
        step(first, 1, wait_for=[gate])
    other = cl.CommandQueue(context)
    step(second, 1, other).wait()
    step(second, 200, other).wait()
    gate.set_status(COMPLETE)
    return digest(first), digest(second)


def out_of_order():
    free = cl.CommandQueue(context, properties=OUT_OF_ORDER)
    held, x, gate = numbers(), numbers(), cl.UserEvent(context)
    crowd = [held, *(numbers() for _ in range(30))]
    for each in crowd:
        step(each, 100, free, wait_for=[gate])
    last = step(x, 101, free)
    for rounds in (1, 1, 1, 102, 1):
        last = step(x, rounds, free, wait_for=[last])
    last.wait()
    gate.set_status(COMPLETE)
    cl.enqueue_barrier(free)
    step(held, 400, free)
    free.finish()
    return [digest(each) for each in (*crowd, x)]


def threads_and_contexts():
    shared, seen = numbers(), {}

    def work(index):
        own = cl.Context([device])
        x, through, code = numbers(own), cl.CommandQueue(own), cl.Program(own, SOURCE).build()
        for rounds in (3, 300, 3):
            step(x, rounds + index, through, code)
            step(shared, 64)
        seen[str(index)] = digest(x, through)

    threads = [threading.Thread(target=work, args=(index,)) for index in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return sorted(seen.items()), digest(shared)


def events():
    timed, x, called = cl.CommandQueue(context, properties=PROFILING), numbers(), threading.Event()
    step(x, 1, timed).wait()
    began = time.perf_counter_ns()
    event, after = step(x, 5000, timed), step(x, 1, timed)
    event.set_callback(COMPLETE, lambda status: called.set())
    event.wait()
    took, times = time.perf_counter_ns() - began, event.profile
    after.wait()
    return {
        "type": event.command_type,
        "queue": event.command_queue == timed,
        "called": called.wait(30),
        "ordered": times.queued <= times.submit <= times.start < times.end <= after.profile.start,
        "spans": times.end - times.start > took / 4,
    }


def queries():
    event = step(numbers(), 1000)
    event.wait()
    return [
        queue.properties,
        code_of(lambda: event.profile.start),
        program.source == SOURCE,
        program.kernel_names,
        program.advance.num_args,
    ]


def errors():
    x, rounds, large = numbers(), np.int32(1), cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 22)
    cl.enqueue_fill_buffer(queue, large, np.uint8(7), 0, large.size)
    return [
        code_of(lambda: program.advance(queue, (ITEMS,), (GROUP + 1,), x, rounds)),
        code_of(lambda: program.advance(queue, (1 << 30,), (1 << 20,), x, rounds)),
        code_of(lambda: cl.enqueue_nd_range_kernel(queue, program.advance, (ITEMS,), (GROUP,))),
        code_of(lambda: cl.enqueue_copy(queue, large, np.ones(large.size + 1, "u1"))),
        code_of(
            lambda: cl.enqueue_copy(queue, large, large, byte_count=1 << 21, dst_offset=1 << 20)
        ),
        digest(x),
        digest(large),
    ]


def failed_wait():
    """A launch whose wait list fails does not run, and fails too."""
    own, x, gate = cl.CommandQueue(context), numbers(), cl.UserEvent(context)
    event = step(x, 70000, own, wait_for=[gate])
    gate.set_status(-1)
    return code_of(event.wait), event.command_execution_status < 0, digest(x)


def failed_and_forgotten():
    """The program lets go of each failed launch's event at once, whether it is short or long."""
    x, statuses = numbers(), []
    for steps in [1, 70000] * 20:
        own, gate = cl.CommandQueue(context), cl.UserEvent(context)
        event = step(x, steps, own, wait_for=[gate])
        gate.set_status(-1)
        statuses.append(event.command_execution_status < 0)
        del event
        step(x, 1).wait()
    return statuses, digest(x)


def leave_work_behind():
    step(numbers(), 20000)
    queue.flush()
    sys.exit(5)


def linked():
    head = cl.Program(context, "size_t where(void);")
    parts = [
        "size_t where(void) { return get_group_id(0) * get_local_size(0) + get_local_id(0); }",
        '#include "head.h"\nkernel void linked(global int *x) { x[where()] += get_num_groups(0); }',
    ]
    compiled = [cl.Program(context, part).compile(headers=[("head.h", head)]) for part in parts]
    x = numbers()
    cl.link_program(context, compiled).linked(queue, (ITEMS,), (GROUP,), x)
    return digest(x)


def buffer_transfers():
    data = np.random.default_rng(2).integers(0, 256, (3, 700, 1001), "u1")
    first, second = buffer(0 * data), buffer(0 * data)
    events = [
        cl.enqueue_copy(queue, first, data, is_blocking=False),
        cl.enqueue_fill_buffer(queue, second, np.uint64(0x0123456789), 16, 1 << 21),
        cl.enqueue_copy(queue, second, first, byte_count=1 << 20, src_offset=3, dst_offset=77),
    ]
    seen, back = [digest(second)], np.zeros_like(data)
    for region in [(990, 690, 2), (990, 690, 1)]:
        pitches = (1001, 1001 * 700)
        box = {"region": region, "buffer_origin": (1, 2, 1), "host_origin": (3, 4, 0)}
        cl.enqueue_copy(queue, second, data, buffer_pitches=pitches, **box)
        cl.enqueue_copy(queue, back, second, buffer_pitches=pitches, host_pitches=pitches, **box)
        box = {"region": region, "src_origin": (5, 0, 1), "dst_origin": (0, 6, 0)}
        cl.enqueue_copy(queue, first, second, src_pitches=pitches, **box)
        seen += [hashlib.sha1(back).hexdigest(), digest(first)]
    return seen, [event.command_type for event in events]


def image_transfers():
    data = np.random.default_rng(3).random((300, 200, 4), "f4")
    first, second = (cl.image_from_array(context, 0 * data, 4) for _ in range(2))
    flat, back, part = buffer(data), 0 * data, (190, 280)
    cl.enqueue_copy(queue, first, data, origin=(1, 2), region=part, pitches=(200 * 16,))
    cl.enqueue_fill_image(queue, second, np.float32([1, 2, 3, 4]), (2, 3), (198, 297))
    cl.enqueue_copy(queue, second, first, src_origin=(3, 4), dest_origin=(5, 6), region=part)
    cl.enqueue_copy(queue, flat, second, offset=32, origin=(7, 8), region=part)
    cl.enqueue_copy(queue, first, flat, offset=64, origin=(9, 1), region=part)
    cl.enqueue_copy(queue, back, first, origin=(0, 0), region=(200, 300))
    return digest(flat), hashlib.sha1(back).hexdigest()


def speak():
    program.speak(queue, (1024,), (GROUP,)).wait()


def relay():
    turn = buffer(np.zeros(1, "i4"))
    program.relay(queue, (64,), (1,), turn)
    program.relay(queue, (64,), (1,), buffer(np.zeros(1, "i4")))
    return digest(turn)


def cached_binary():
    """Keeps a binary in the working folder, and uses it if it is there."""
    path, source = (
        Path("cached.bin"),
        "kernel void cached(global uint *x) { x[get_global_id(0)]++; }",
    )
    if not path.exists():
        path.write_bytes(cl.Program(context, source).build().binaries[0])
    x = numbers()
    cl.Program(context, [device], [path.read_bytes()]).build().cached(queue, (ITEMS,), (GROUP,), x)
    return digest(x)


def sudden_cost():
    """Each kernel is well known, and short, when a scalar or a table makes it far slower."""
    x, table = numbers(), buffer(np.int32([1]))
    for rounds in [1] * 10 + [4000]:
        step(x, rounds).wait()
    for rounds in [1] * 10 + [4000]:
        if rounds > 1:
            cl.enqueue_copy(queue, table, np.int32([rounds]))
        program.advance_by_table(queue, (ITEMS,), (GROUP,), x, table).wait()
    return digest(x)


def sudden_cost_in_a_part():
    """The table is a sub-buffer, and changes through its parent."""
    x, whole = numbers(), buffer(np.int32([1]))
    code = cl.Program(context, SOURCE.replace("advance_by_table", "by_part")).build()
    part = whole.get_sub_region(0, 4)
    for rounds in [1] * 10 + [4000]:
        if rounds > 1:
            cl.enqueue_copy(queue, whole, np.int32([rounds]))
        code.by_part(queue, (ITEMS,), (GROUP,), x, part).wait()
    return digest(x)


def own_index():
    source = """#undef get_global_id
        kernel void own_index(global uint *x) { x[get_global_id(0) % 32768] += 1; }"""
    x = numbers()
    cl.Program(context, source).build().own_index(queue, (ITEMS,), (GROUP,), x)
    return digest(x)


def short_launches():
    """Says how many launches a line of input found done, once they were all free to run."""
    x, gate = numbers(), cl.UserEvent(context)
    for _ in range(3):
        step(x, 4).wait()
    print("known", flush=True)
    sys.stdin.readline()
    events = [step(x, 4, wait_for=[gate]) for _ in range(300)]
    gate.set_status(COMPLETE)
    print("queued", flush=True)
    sys.stdin.readline()
    print(sum(event.command_execution_status == COMPLETE for event in events), flush=True)
    return digest(x)


def behind_a_barrier():
    """Says whether a new launch of one group has run, a while after a line of input freed it."""
    x, gate = numbers(), cl.UserEvent(context)
    step(x, 4).wait()
    time.sleep(0.1)  # for the layer to find its queue empty
    cl.enqueue_barrier(queue, wait_for=[gate])
    event = program.advance(queue, (GROUP,), (GROUP,), x, np.int32(100_000))
    print("queued", flush=True)
    sys.stdin.readline()
    time.sleep(0.5)  # for the layer to hear what the daemon has said
    gate.set_status(COMPLETE)
    time.sleep(0.5)
    print(event.command_execution_status == COMPLETE, flush=True)
    return digest(x)


def until_told():
    """Prints a dot for each long launch, until its standard input ends."""
    x, reader = numbers(), threading.Thread(target=sys.stdin.read, daemon=True)
    reader.start()
    while reader.is_alive():
        step(x, 1000).wait()
        print(".", flush=True)


for name in sys.argv[1:]:
    print(json.dumps([name, globals()[name]()]), flush=True)
