"""Large results are kept for the next call once freed. See cc/cpu/buffer.h."""

import json
import re
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support.marks import slow_unless
from tests.support.processes import start_python

MB = 1 << 20


def pool(value, megabytes, image=0):
    """Returns that many megabytes of `value`, or of padding's zeros if `image` is -1."""
    boxes = [[image, 0, 0, 2, 2]] * megabytes
    with tf.device("CPU"):
        return tf_roiops.roi_align(tf.fill([1, 2, 2, 256], float(value)), boxes, 32)


def is_all(tensor, value):
    return np.abs(np.asarray(tensor) - value).max() < 1e-3


def megabytes_of(field):
    text = Path("/proc/self/smaps_rollup").read_text()
    return int(re.search(rf"{field}: +(\d+)", text)[1]) / 1024


def test_a_result_is_its_own_for_as_long_as_any_view_of_it_lives():
    views = [pool(1, 12), tf.reshape(pool(2, 12), [-1]), pool(3, 12)[4:], np.asarray(pool(4, 12))]
    for value in range(5, 9):
        assert is_all(pool(value, 12), value)
    assert all(is_all(view, value) for value, view in enumerate(views, 1))


def test_nothing_of_an_earlier_result_shows_in_a_later_one():
    pool(np.nan, 16)
    assert is_all(pool(1, 16, image=-1), 0)
    pool(np.nan, 16)
    features = tf.ones([1, 128, 128, 256])
    with tf.GradientTape() as tape:
        tape.watch(features)
        output = tf_roiops.roi_align(features, [[0, 0, 1, 1]], 1)
    gradient = tape.gradient(output, features).numpy()
    assert gradient[0, 0, 0].sum() == gradient.sum() == 256


def test_threads_with_changing_sizes_do_not_share_memory():
    def is_right(value):
        return is_all(pool(value, 8 + value % 7), value)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(is_right, range(100)))


def report():
    """Prints the megabytes that stay after a burst of results, and the faults of 20 more calls."""
    pool(1, 1)
    before = megabytes_of("Rss")
    burst = [pool(1, size) for size in range(40, 52)]
    del burst
    figures = {"kept": megabytes_of("Rss") - before, "reclaimable": megabytes_of("LazyFree")}
    pool(1, 48)
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(20):
        pool(1, 48)
    figures["faults"] = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults
    print(json.dumps(figures))


@pytest.mark.extended
@pytest.mark.parametrize(
    ("setting", "limit"),
    slow_unless(
        [(None, 256), ("100", 100), ("0", 0), ("x", 256)],
        lambda setting, _: setting in ("100", "x"),
    ),
)
def test_what_is_kept_is_limited_and_linux_may_take_it(setting, limit, monkeypatch):
    monkeypatch.delenv("TF_ROIOPS_KEEP_MB", raising=False)
    if setting:
        monkeypatch.setenv("TF_ROIOPS_KEEP_MB", setting)
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "1")
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")  # Its allocator keeps memory too.
    process = start_python("-m", __name__)
    out, errors = process.communicate()
    assert process.returncode == 0, errors
    figures = json.loads(out.splitlines()[-1])
    assert limit - 56 < figures["kept"] < limit + 8
    assert figures["reclaimable"] > figures["kept"] - 8
    # A fresh result takes a fault for each of its 24 huge pages, at the least.
    assert (figures["faults"] < 20 * 24) == (limit > 0)
    assert ("TF_ROIOPS_KEEP_MB" in errors) == (setting == "x")


if __name__ == "__main__":
    report()
