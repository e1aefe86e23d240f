"""Memory over a process's life. Each test runs this file as a script, in a process of its own."""

import ctypes
import json
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cases
import harness
import numpy as np
import pytest
import raw_ops
import tensorflow as tf
from native import calls

THREADS = 4


def in_a_process(function):
    process = harness.start_python(__file__, function.__name__)
    try:
        out, errors = process.communicate(timeout=900)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return json.loads(out.splitlines()[-1])


def mapped_and_resident_bytes():
    return [
        int(x) * resource.getpagesize() for x in Path("/proc/self/statm").read_text().split()[:2]
    ]


def impossible_calls():
    for op in cases.BOX_OPS:
        case = harness.small_case(op)
        # That op's map has a channel for every bin, so it comes below, with many boxes.
        if op != "ps_roi_align":
            options = {"group_size": 1} if "group_size" in case.options else {}
            yield calls.forward(op, case.arrays, case.options | options | {"output_size": 2**15})
    many = {"features": np.ones((1, 1, 1, 2**20)), "boxes": np.zeros((2**18, 4))}
    yield calls.forward("ps_roi_align", many, {"output_size": 1})
    yield calls.forward("roi_align", many, {"output_size": 2**15})
    wide = {"features": many["features"], "offsets": np.zeros((1, 513, 513, 2))}
    yield calls.forward("deform_im2col", wide, {"kernel_size": 1, "padding": 256})
    deep = wide | {"features": np.ones((1, 1, 1, 1)), "filters": many["features"]}
    yield calls.forward("deform_conv2d", deep, {"padding": 256})


def errors_under_a_cap():
    case = harness.small_case("roi_align")
    harness.check(case)
    cap = mapped_and_resident_bytes()[0] + (2 << 30)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    errors = []
    for call in impossible_calls():
        with pytest.raises(tf.errors.OpError) as caught:
            raw_ops.run(call)
        errors.append(type(caught.value).__name__)
    harness.check(case)
    return errors


def test_an_impossible_output_is_refused_and_the_process_goes_on():
    exhausted, overflowing = ["ResourceExhaustedError"], ["InvalidArgumentError"]
    assert in_a_process(errors_under_a_cap) == exhausted * 7 + overflowing + exhausted * 2


class _HeapFigures(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = (("figures", ctypes.c_size_t * 10),)


def heap_bytes():
    read = ctypes.CDLL(None).mallinfo2
    read.restype = _HeapFigures
    figures = read().figures
    return figures[4] + figures[7]  # In blocks of their own, and in the arenas.


def call_with_fresh_shapes(seed):
    """Makes two calls, forward and backward; a box op's are refused once in a while."""
    rng = np.random.default_rng(seed)
    op = cases.OPS[seed % len(cases.OPS)]
    images, height, width, depth, count = rng.integers(1, (3, 24, 24, 8, 20))
    arrays = {"features": np.ones((images, height, width, 4 * depth))}
    if op in cases.CONV_OPS:
        arrays["offsets"] = rng.normal(size=(images, height, width, 8))
        options = {"kernel_size": 2} if op == "deform_im2col" else {}
        arrays |= {} if options else {"filters": np.ones((2, 2, 4 * depth, count))}
    else:
        arrays["boxes"] = rng.uniform(0, 24, (count, 5 + (op == "roi_align_rotated")))
        arrays["boxes"][:, 0] = images if seed % 50 == 0 else 0
        options = {"output_size": 2}
        options |= {"spatial_scales": [1.0]} if op == "multilevel_roi_align" else {}
    call = calls.forward(op, arrays, options)
    try:
        raw_ops.run(call.gradient(raw_ops.run(call)[0]))
    except tf.errors.InvalidArgumentError:
        assert seed % 50 == 0


def growth_over_ten_thousand_calls():
    marks = []
    with ThreadPoolExecutor(THREADS) as pool:
        for seeds in range(500), range(500, 5500):
            for start in seeds[::100]:
                list(pool.map(call_with_fresh_shapes, range(start, start + 100)))
            marks.append([heap_bytes(), mapped_and_resident_bytes()[1]])
    return np.diff(marks, axis=0)[0].tolist()


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
def test_ten_thousand_calls_from_several_threads_do_not_grow_memory(monkeypatch):
    # What waits in a thread's own cache of freed blocks counts as in use, and that fills slowly.
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")
    heap, resident = in_a_process(growth_over_ten_thousand_calls)
    assert heap < 500_000  # 50 bytes a call. TensorFlow itself loses 800 for each error raised.
    assert resident < 16 << 20


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
