"""Checks that the handler suits this jaxlib, and registers it."""

import ctypes
import re
from pathlib import Path

import jax
import jaxlib

from tf_roiops._core.install_advice import PIP_INSTALL, how_to_build
from tf_roiops._core.library import BUILD_INFO, PACKAGE

# As in cc/xla/target.h.
TARGET = "tf_roiops"


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def _ffi_version() -> int:
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text()
    return int(re.findall(r"#define XLA_FFI_API_MINOR (\d+)", header)[0])


def _check(installed: str) -> None:
    """XLA refuses a handler that is newer than itself, and JAX can then run nothing at all."""
    oldest, too_new = BUILD_INFO["jaxlib_range"]
    if not _numbers(oldest) <= _numbers(installed) < _numbers(too_new):
        raise ImportError(
            f"tf_roiops needs jaxlib {oldest} or later, but before {too_new}, and {installed} is "
            f"installed. Run: {PIP_INSTALL} 'jax>={oldest},<{too_new}'"
        )
    built = BUILD_INFO["jax"]
    if not built or built["ffi"] > _ffi_version():
        cause = f"for jaxlib {built['jaxlib']} and later" if built else "where there was no JAX"
        raise ImportError(
            f"tf_roiops was built {cause}, so it cannot run under jaxlib {installed}. Rebuild it "
            f"with: {how_to_build(PACKAGE)}"
        )


def _register() -> None:
    handlers = ctypes.CDLL(str(PACKAGE / "libtf_roiops_jax.so"))
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(handlers.tf_roiops_xla_cpu), "cpu")
    if BUILD_INFO["cuda"]:
        jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(handlers.tf_roiops_xla_cuda), "CUDA")


_check(jaxlib.__version__)
_register()
