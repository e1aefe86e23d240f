"""What this build can do with the devices at hand."""

import functools
import os
import subprocess
import warnings

import tensorflow as tf

from tf_roiops._core.library import BUILD_INFO
from tf_roiops._tensorflow import library

_WITHOUT_XLA = (
    "Keras compiles with XLA on a GPU, so give jit_compile=False to a model that calls the "
    "functions from a layer of its own."
)


def _has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def supports_jit() -> bool:
    """XLA compiles a whole model for its GPU, so there the ops cannot run on the CPU instead."""
    return library.XLA_AVAILABLE and bool(BUILD_INFO["cuda"] or not _has_gpu())


def shortcoming() -> str | None:
    """Says what this build lacks for a GPU that TensorFlow sees, and what to do."""
    if not _has_gpu():
        return None
    if not BUILD_INFO["cuda"]:
        return (
            "This machine has a GPU, but tf_roiops was built without CUDA, so its ops run on the "
            f"CPU. {_WITHOUT_XLA} CUDA was left out because {BUILD_INFO['why_no_cuda']}."
        )
    if not library.XLA_AVAILABLE:
        return (
            "This build of tf_roiops has no XLA support, which needs TensorFlow 2.20 or later. "
            + _WITHOUT_XLA
        )
    return None


# Not at import: looking for GPUs starts CUDA, after which CUDA_VISIBLE_DEVICES has no effect.
@functools.cache
def warn_once_of_shortcoming() -> None:
    if message := shortcoming():
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def why_card_is_unseen() -> str | None:
    """Explains a card that NVIDIA's driver lists and TensorFlow does not."""
    if _has_gpu():
        return None
    try:
        command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        cards = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    install = "pip install 'tensorflow[and-cuda]=={}.{}.*'".format(*tf.__version__.split("."))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if not tf.test.is_built_with_cuda():
        cause = f"this TensorFlow is built for CPUs only. Uninstall it, and run: {install}"
    elif visible is not None and visible.strip() in ("", "-1"):
        cause = f"CUDA_VISIBLE_DEVICES is {visible!r}. Unset it."
    else:
        cause = f"it could not start CUDA, most often for want of its libraries. Run: {install}"
    names = ", ".join(cards.stdout.splitlines())
    return f"TensorFlow does not use this machine's {names}: {cause}" if names else None
