"""Loads the native libraries that were built for this TensorFlow."""

import ctypes
import importlib.metadata
import json
import shlex
import sys
import warnings
from pathlib import Path
from typing import Any

_PIP_INSTALL = f"{shlex.quote(sys.executable)} -m pip install"
# Not resolved: under Bazel the package is a tree of links into the sources and the outputs.
_PACKAGE = Path(__file__).absolute().parents[1]


def library_path() -> str:
    """Returns the path of the op library, which a C++ host must load to run native SavedModels."""
    return str(_FOLDER / "libtf_roiops.so")


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _installed_from() -> str | None:
    """Returns the source that pip recorded, in the form that pip takes."""
    for found in importlib.metadata.distributions(name="tf_roiops", path=[str(_PACKAGE.parent)]):
        origin = json.loads(found.read_text("direct_url.json") or "{}")
        if vcs := origin.get("vcs_info"):
            return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
        if not origin.get("url", ".whl").endswith(".whl"):
            return str(origin["url"])
    return None


def _how_to_build() -> str:
    if (_PACKAGE.parent / "setup.py").exists() and (_PACKAGE.parent / "cc").exists():
        python = shlex.quote(sys.executable)
        return f"cd {shlex.quote(str(_PACKAGE.parent))} && {python} setup.py build_ext --inplace"
    source = _installed_from()
    # pip's cache would give back the wheel that it built before.
    command = f"{_PIP_INSTALL} --force-reinstall --no-deps --no-cache-dir"
    return (
        f"{command} {shlex.quote(source)}"
        if source
        else f"{command} .  (in tf_roiops' source folder)"
    )


def _not_built() -> ImportError:
    return ImportError(
        f"tf_roiops has no native library in {_PACKAGE}. Build it with: {_how_to_build()}"
    )


def _read_build_info() -> dict[str, Any]:
    path = _PACKAGE / "build_info.json"
    info = dict(json.loads(path.read_text())) if path.exists() else {}
    if "adapters" not in info:
        raise _not_built()
    return info


def _import_tensorflow(versions: list[str]) -> Any:
    try:
        import tensorflow
    except ModuleNotFoundError as error:
        if error.name != "tensorflow":
            raise
        newest = _minor(versions[-1])
        raise ImportError(
            f"tf_roiops needs TensorFlow. Run: {_PIP_INSTALL} 'tensorflow=={newest}.*', or for a "
            f"GPU 'tensorflow[and-cuda]=={newest}.*'"
        ) from None
    return tensorflow


def _choose(versions: list[str]) -> str:
    # TensorFlow's C++ ABI lasts for one minor version. Loading across that may crash the process.
    for version in versions:
        if _minor(version) == _minor(tf.__version__):
            return version
    if len(versions) == 1:
        raise ImportError(
            f"tf_roiops was built for TensorFlow {versions[0]}, but {tf.__version__} is installed. "
            f"Rebuild it with: {_how_to_build()}"
        )
    oldest, newest = _minor(versions[0]), _minor(versions[-1])
    name = importlib.metadata.packages_distributions().get("tensorflow", ["tensorflow"])[0]
    raise ImportError(
        f"This wheel of tf_roiops serves TensorFlow {oldest} to {newest}, but {tf.__version__} is "
        f"installed. Run: {_PIP_INSTALL} '{name}=={newest}.*'. For a later TensorFlow, get a newer "
        f"wheel, or build with: {_how_to_build()}"
    )


def _load_ops() -> Any:
    if not Path(library_path()).exists():
        raise _not_built()
    try:
        return tf.load_op_library(library_path())
    except tf.errors.NotFoundError as error:
        raise ImportError(
            f"tf_roiops, built for TensorFlow {BUILT_FOR}, failed to load under {tf.__version__}: "
            f"{error.message}\nRebuild it with: {_how_to_build()}"
        ) from None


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


# See build_info in build_support/libraries.py.
BUILD_INFO = _read_build_info()
tf = _import_tensorflow(list(BUILD_INFO["adapters"]))
BUILT_FOR = _choose(list(BUILD_INFO["adapters"]))
_FOLDER: Path = _PACKAGE / BUILD_INFO["adapters"][BUILT_FOR]
ops = _load_ops()
c_functions = ctypes.CDLL(library_path())
XLA_AVAILABLE = _load_xla()
