"""TensorFlow's part of `python -m tf_roiops`."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_roiops._core.known_values import Case
from tf_roiops._core.library import BUILD_INFO
from tf_roiops._tensorflow import devices, library

TITLE = "TensorFlow"


def _device_names() -> list[str]:
    return [device.name.removeprefix("/device:") for device in tf.config.list_logical_devices()]


def facts() -> dict[str, str]:
    return {
        "TensorFlow": f"{tf.__version__} (built for {library.BUILT_FOR})",
        "XLA": "available" if library.XLA_AVAILABLE else "not available",
        "Devices": ", ".join(_device_names()),
    }


def _has_kernels(device: str) -> bool:
    return device.startswith(("CPU", "GPU") if BUILD_INFO["cuda"] else "CPU")


def checks() -> dict[str, Callable[[Case], None]]:
    """Returns, for each device with and without XLA, a function that verifies a case there."""
    return {
        device + ", under XLA" * xla: functools.partial(_verify, device, xla)
        for device in filter(_has_kernels, _device_names())
        for xla in sorted({False, library.XLA_AVAILABLE})
    }


def advice() -> list[str]:
    lack = "is not checked: this build has no kernels for it, and uses the CPU."
    skipped = [f"{device} {lack}" for device in _device_names() if not _has_kernels(device)]
    return [*skipped, *filter(None, [devices.shortcoming() or devices.why_card_is_unseen()])]


def _verify(device: str, xla: bool, case: Case) -> None:
    def step(sources: dict[str, tf.Tensor], constants: dict[str, tf.Tensor]) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(sources)
            output = case.run(**sources, **constants)
            total = tf.reduce_sum(tf.cast(output, tf.float32)) / output.shape[-1]
        return output, tape.gradient(total, sources, unconnected_gradients="zero")

    with tf.device(device):
        given = tf.nest.map_structure(tf.constant, (case.values(True), case.values(False)))
        # Called directly, the cases would count as retracings of one function.
        compiled = tf.function(step, jit_compile=True, autograph=False)
        output, gradients = (compiled.get_concrete_function(*given) if xla else step)(*given)
    case.verify(output, gradients)
    if not output.device.endswith(device):  # Where it finds no kernel, it silently takes the CPU's.
        raise AssertionError(f"it ran on {output.device}")
