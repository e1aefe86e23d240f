"""Memory over a process's life. Each test runs this file as a script, in a process of its own."""

import ctypes
import gc
import json
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import cases, harness, raw_ops
from tests.support.processes import start_python
from tests.support.standalone import calls

pytestmark = pytest.mark.extended

THREADS = 4
STRESSES = cases.of_each_family("stress")


def in_a_process(function):
    process = start_python("-m", __name__, function.__name__)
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


def impossible_cases():
    return [entry for family in STRESSES for entry in family.impossible()]


def errors_under_a_cap():
    case = cases.small(cases.OPS[0])
    harness.check(case)
    cap = mapped_and_resident_bytes()[0] + (2 << 30)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    errors = []
    for impossible, _ in impossible_cases():
        with pytest.raises(tf.errors.OpError) as caught:
            raw_ops.run(calls.forward(impossible))
        errors.append(type(caught.value).__name__)
    harness.check(case)
    return errors


def test_an_impossible_output_is_refused_and_the_process_goes_on(monkeypatch):
    # With oneDNN, TensorFlow's allocator waits ten seconds before each refusal.
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    assert in_a_process(errors_under_a_cap) == [error.__name__ for _, error in impossible_cases()]


class _HeapFigures(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = (("figures", ctypes.c_size_t * 10),)


def heap_bytes():
    read = ctypes.CDLL(None).mallinfo2
    read.restype = _HeapFigures
    figures = read().figures
    return figures[4] + figures[7]  # In blocks of their own, and in the arenas.


def call_with_fresh_shapes(seed):
    """Makes two calls, forward and backward, which are refused once in a while."""
    refused = seed % 50 == 0
    rng = np.random.default_rng(seed)
    call = calls.forward(STRESSES[seed % len(STRESSES)].any_shape(rng, refused))
    try:
        results = raw_ops.run(call)
        if call.differentiable:
            raw_ops.run(call.gradient(results[0]))
    except tf.errors.InvalidArgumentError:
        assert refused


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


def growth_over_new_options():
    ones, scores = tf.ones([1, 4, 4, 1]), tf.ones([4])
    marks = []
    for numbers in range(1, 270), range(270, 500):  # An op keeps 256 kernels.
        for number in numbers:
            with tf.GradientTape() as tape:
                tape.watch(ones)
                pooled = tf_roiops.roi_align(ones, [[0, 0, 2, 2]], 1, spatial_scale=1 / number)
            tape.gradient(pooled, ones)
            tf_roiops.rotated_nms(tf.ones([4, 5]), scores, number, iou_threshold=1 / number)
        gc.collect()
        marks.append(heap_bytes())
    return marks[1] - marks[0]


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
def test_a_new_option_with_every_call_keeps_no_kernels():
    assert in_a_process(growth_over_new_options) < 1_500_000  # The kernels would take 34 MB.


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
