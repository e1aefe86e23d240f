"""What this build can do with the devices at hand."""

import functools
import warnings

import tensorflow as tf

from tf_roiops._core import library


def _lacks_kernels_for_gpu() -> bool:
    return not library.BUILD_INFO["cuda"] and bool(tf.config.get_visible_devices("GPU"))


def supports_jit() -> bool:
    """XLA compiles a whole model for its GPU, so there the ops cannot run on the CPU instead."""
    return library.XLA_AVAILABLE and not _lacks_kernels_for_gpu()


# Not at import: looking for GPUs starts CUDA, after which CUDA_VISIBLE_DEVICES has no effect.
@functools.cache
def warn_once_of_unused_gpu() -> None:
    if _lacks_kernels_for_gpu():
        warnings.warn(
            "This machine has a GPU, but tf_roiops was built without CUDA, so its ops run on the "
            "CPU. Put nvcc 12 or 13 on PATH and reinstall it with TF_ROIOPS_CUDA=1.",
            RuntimeWarning,
            stacklevel=2,
        )
