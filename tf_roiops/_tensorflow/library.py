"""Loads the native libraries that were built for this TensorFlow."""

import warnings
from pathlib import Path
from typing import Any

from tf_roiops._core.install_advice import not_built
from tf_roiops._core.library import BUILD_INFO, PACKAGE
from tf_roiops._tensorflow import compatibility


def library_path() -> str:
    """Returns the path of the op library, which a C or C++ program loads to run a SavedModel.

    It needs `libtf_roiops_kernels.so`, which it finds in its own folder or in the one above.

    Examples:
        >>> library_path().rpartition("/")[2]
        'libtf_roiops.so'
    """
    return str(_FOLDER / "libtf_roiops.so")


def _load_ops() -> Any:
    if not Path(library_path()).exists():
        raise not_built(PACKAGE)
    if cause := compatibility.flag_mismatch(BUILD_INFO, tf.sysconfig.get_compile_flags()):
        raise compatibility.misfit(BUILT_FOR, tf.__version__, cause, PACKAGE)
    try:
        return tf.load_op_library(library_path())
    except tf.errors.NotFoundError as error:
        raise compatibility.misfit(BUILT_FOR, tf.__version__, error.message, PACKAGE) from None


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


_VERSIONS = list(BUILD_INFO["adapters"])
if not _VERSIONS:
    raise compatibility.built_without_tensorflow(PACKAGE)
tf = compatibility.import_tensorflow(_VERSIONS)
BUILT_FOR = compatibility.matching_version(_VERSIONS, tf.__version__, PACKAGE)
_FOLDER: Path = PACKAGE / BUILD_INFO["adapters"][BUILT_FOR]
ops = _load_ops()
XLA_AVAILABLE = _load_xla()
