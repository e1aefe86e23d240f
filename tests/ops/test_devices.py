"""What a build without CUDA or XLA says on a machine with a GPU."""

import os
import re
import subprocess
import sys
import warnings

import pytest
import tensorflow as tf

import tf_roiops
from build_support.settings import ROOT
from tests.support.processes import start_python
from tf_roiops._tensorflow import devices, library


@pytest.fixture
def pretend(monkeypatch):
    def apply(*, cuda, gpus, xla=True):
        monkeypatch.setitem(library.BUILD_INFO, "cuda", cuda)
        monkeypatch.setitem(library.BUILD_INFO, "why_no_cuda", "nvcc was not found")
        monkeypatch.setattr(library, "XLA_AVAILABLE", xla)
        monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["GPU"] * gpus)
        devices.warn_once_of_shortcoming.cache_clear()

    return apply


@pytest.mark.parametrize(
    ("cuda", "gpus", "xla", "lack"),
    [
        (None, 1, True, "built without CUDA.*jit_compile=False.*because nvcc was not found"),
        ("12.9", 1, False, "no XLA support.*jit_compile=False"),
        (None, 0, False, None),
        ("12.9", 1, True, None),
    ],
)
def test_what_the_build_lacks_for_a_gpu_is_mentioned_once(pretend, cuda, gpus, xla, lack):
    pretend(cuda=cuda, gpus=gpus, xla=xla)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            tf_roiops.roi_align(tf.ones([1, 2, 2, 1]), [[0, 0, 1, 1]], 1)
    assert [bool(re.search(lack, str(x.message))) for x in caught] == [True] * bool(lack)


@pytest.mark.parametrize(
    ("cuda", "gpus", "xla", "expected"),
    [(None, 0, True, True), (None, 1, True, False), ("13", 1, True, True), ("13", 1, False, False)],
)
def test_supports_jit_only_where_xla_has_kernels(pretend, cuda, gpus, xla, expected):
    pretend(cuda=cuda, gpus=gpus, xla=xla)
    assert tf_roiops.layers.RoIAlign(2).supports_jit is expected


WITHOUT_XLA = """
import sys
import tensorflow as tf

ops = tf.load_op_library(sys.argv[1])

def pool(features):
    boxes = [[0.0, 0, 1, 1]]
    return 2 * ops.roiops_roi_pool(tf.exp(features) + 1, boxes, [], [], output_size=[1, 1]) + 1

assert tf.function(pool)(tf.zeros([1, 2, 2, 1])) == 5
try:
    tf.function(pool, jit_compile=True)(tf.zeros([1, 2, 2, 1]))
except tf.errors.OpError as error:
    print(error.message)
"""


@pytest.mark.extended
def test_without_its_library_xla_names_the_cure_and_its_own_clusters_still_run(monkeypatch):
    flags = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit --tf_xla_min_cluster_size=1"
    monkeypatch.setenv("TF_XLA_FLAGS", f"{flags} --tf_xla_enable_lazy_compilation=true")
    printed, errors = start_python("-c", WITHOUT_XLA, tf_roiops.library_path()).communicate()
    assert re.search("roi_pool: .*no XLA support.*jit_compile=False", printed), errors


@pytest.mark.extended
def test_asking_for_the_gpu_tests_without_a_gpu_fails():
    command = [sys.executable, "-m", "pytest", "-m", "gpu", "-n", "2"]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, cwd=ROOT, env=hidden, capture_output=True, text=True)
    assert done.returncode == 1 and "TensorFlow sees no GPU" in done.stdout + done.stderr
