"""Loads the native libraries, after checking that they were built for this TensorFlow."""

import ctypes
import json
import shlex
import sys
import warnings
from pathlib import Path
from typing import Any

import tensorflow as tf

# Not resolved: under Bazel the package is a tree of links into the sources and the outputs.
_PACKAGE = Path(__file__).absolute().parents[1]


def library_path() -> str:
    """Returns the path of the op library, which a C++ host must load to run native SavedModels."""
    return str(_PACKAGE / "libtf_roiops.so")


def _how_to_build() -> str:
    python = shlex.quote(sys.executable)
    if (_PACKAGE.parent / "setup.py").exists() and (_PACKAGE.parent / "cc").exists():
        return f"cd {shlex.quote(str(_PACKAGE.parent))} && {python} setup.py build_ext --inplace"
    return f"{python} -m pip install --force-reinstall --no-deps .  (in tf_roiops' source folder)"


def _read_build_info() -> dict[str, Any]:
    path = _PACKAGE / "build_info.json"
    if not (path.exists() and Path(library_path()).exists()):
        raise ImportError(
            f"tf_roiops has no native library in {_PACKAGE}. Build it with: {_how_to_build()}"
        )
    return dict(json.loads(path.read_text()))


def _load_ops(built_for: str) -> Any:
    # TensorFlow's C++ ABI lasts for one minor version. Loading across that may crash the process.
    if built_for.split(".")[:2] != tf.__version__.split(".")[:2]:
        raise ImportError(
            f"tf_roiops was built for TensorFlow {built_for}, but {tf.__version__} is installed. "
            f"Rebuild it with: {_how_to_build()}"
        )
    try:
        return tf.load_op_library(library_path())
    except tf.errors.NotFoundError as error:
        raise ImportError(
            f"tf_roiops, built for TensorFlow {built_for}, failed to load under {tf.__version__}: "
            f"{error.message}\nRebuild it with: {_how_to_build()}"
        ) from None


def _load_xla() -> bool:
    path = _PACKAGE / "libtf_roiops_xla.so"
    if not path.exists():
        return False
    try:
        tf.load_op_library(str(path))
    except tf.errors.OpError as error:
        message = f"tf_roiops will run without XLA, as that library failed to load: {error.message}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return False
    return True


# Keys: version, tensorflow, cuda (the toolkit's version, or None) and cuda_architectures.
BUILD_INFO = _read_build_info()
ops = _load_ops(BUILD_INFO["tensorflow"])
c_functions = ctypes.CDLL(library_path())
XLA_AVAILABLE = _load_xla()
