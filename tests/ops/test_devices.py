"""What a build without CUDA says on a machine with a GPU."""

import warnings

import pytest
import tensorflow as tf

import tf_roiops
from tf_roiops._core import devices, library


@pytest.fixture
def pretend(monkeypatch):
    def apply(*, cuda, gpus, xla=True):
        monkeypatch.setitem(library.BUILD_INFO, "cuda", cuda)
        monkeypatch.setattr(library, "XLA_AVAILABLE", xla)
        monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["GPU"] * gpus)
        devices.warn_once_of_unused_gpu.cache_clear()

    return apply


@pytest.mark.parametrize(("cuda", "gpus", "told"), [(None, 1, 1), (None, 0, 0), ("12.9", 1, 0)])
def test_an_unused_gpu_is_mentioned_once(pretend, cuda, gpus, told):
    pretend(cuda=cuda, gpus=gpus)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            tf_roiops.roi_align(tf.ones([1, 2, 2, 1]), [[0, 0, 1, 1]], 1)
    assert sum("built without CUDA" in str(warning.message) for warning in caught) == told


@pytest.mark.parametrize(
    ("cuda", "gpus", "xla", "expected"),
    [(None, 0, True, True), (None, 1, True, False), ("13", 1, True, True), ("13", 1, False, False)],
)
def test_supports_jit_only_where_xla_has_kernels(pretend, cuda, gpus, xla, expected):
    pretend(cuda=cuda, gpus=gpus, xla=xla)
    assert tf_roiops.layers.RoIAlign(2).supports_jit is expected
