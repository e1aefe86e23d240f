"""JAX's part of `python -m tf_roiops`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jaxlib

from tf_roiops._core.known_values import Case
from tf_roiops._core.library import BUILD_INFO

TITLE = "JAX"


def _devices() -> list[Any]:
    return list(dict.fromkeys([jax.devices("cpu")[0], *jax.local_devices()]))


def facts() -> dict[str, str]:
    built = BUILD_INFO["jax"]
    built_for = f"built for {built['jaxlib']}" if built else "not built for"
    return {
        "JAX": f"{jax.__version__} (jaxlib {jaxlib.__version__}, {built_for})",
        "JAX's devices": ", ".join(map(str, _devices())),
    }


def checks() -> dict[str, Callable[[Case], None]]:
    """Returns, for each device, a function that verifies a case there."""
    return {str(device): functools.partial(_verify, device) for device in _devices()}


def advice() -> list[str]:
    return []


def _verify(device: Any, case: Case) -> None:
    def loss(sources: dict[str, Any], constants: dict[str, Any]) -> Any:
        output = case.run(**sources, **constants)
        return output.astype("float32").sum() / output.shape[-1], output

    given = jax.device_put((case.values(True), case.values(False)), device)
    gradients, output = jax.jit(jax.grad(loss, has_aux=True))(*given)
    case.verify(output, gradients)
