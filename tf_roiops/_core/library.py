"""Loads the native libraries that were built for this TensorFlow."""

import ctypes
import warnings
from pathlib import Path
from typing import Any

from tf_roiops._core import compatibility
from tf_roiops._core.install_advice import not_built

# Links are not followed, because under Bazel the package is a tree of links to other folders.
_PACKAGE = Path(__file__).absolute().parents[1]


def library_path() -> str:
    """Returns the path of the op library, which a C or C++ program loads to run a SavedModel.

    Examples:
        >>> library_path().rpartition("/")[2]
        'libtf_roiops.so'
    """
    return str(_FOLDER / "libtf_roiops.so")


def _load_ops() -> Any:
    if not Path(library_path()).exists():
        raise not_built(_PACKAGE)
    if cause := compatibility.flag_mismatch(BUILD_INFO, tf.sysconfig.get_compile_flags()):
        raise compatibility.misfit(BUILT_FOR, tf.__version__, cause, _PACKAGE)
    try:
        return tf.load_op_library(library_path())
    except tf.errors.NotFoundError as error:
        raise compatibility.misfit(BUILT_FOR, tf.__version__, error.message, _PACKAGE) from None


def _load_xla() -> bool:
    path = _FOLDER / "libtf_roiops_xla.so"
    if not path.exists():
        return False
    try:
        tf.load_op_library(str(path))
    except tf.errors.OpError as error:
        message = f"tf_roiops will run without XLA, as that library failed to load: {error.message}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return False
    return True


BUILD_INFO = compatibility.read_build_info(_PACKAGE)
_VERSIONS = list(BUILD_INFO["adapters"])
tf = compatibility.import_tensorflow(_VERSIONS)
BUILT_FOR = compatibility.matching_version(_VERSIONS, tf.__version__, _PACKAGE)
_FOLDER: Path = _PACKAGE / BUILD_INFO["adapters"][BUILT_FOR]
ops = _load_ops()
c_functions = ctypes.CDLL(library_path())
XLA_AVAILABLE = _load_xla()
