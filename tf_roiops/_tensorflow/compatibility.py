"""Matches the installed TensorFlow with the versions that the package was built for."""

import importlib.metadata
from pathlib import Path
from typing import Any

from tf_roiops._core.install_advice import PIP_INSTALL, how_to_build


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def built_without_tensorflow(package: Path) -> ImportError:
    return ImportError(
        "This needs TensorFlow, but tf_roiops was built where there was none. Run: "
        f"{PIP_INSTALL} tensorflow, and then rebuild it with: {how_to_build(package)}"
    )


def import_tensorflow(versions: list[str]) -> Any:
    """Imports TensorFlow. If it is missing, the error asks for the newest of `versions`."""
    try:
        import tensorflow
    except ModuleNotFoundError as error:
        if error.name != "tensorflow":
            raise
        newest = _minor(versions[-1])
        raise ImportError(
            f"tf_roiops needs TensorFlow. Run: {PIP_INSTALL} 'tensorflow=={newest}.*', or for a "
            f"GPU 'tensorflow[and-cuda]=={newest}.*'"
        ) from None
    return tensorflow


def matching_version(versions: list[str], installed: str, package: Path) -> str:
    """Returns the one among `versions` whose library can be loaded into the installed version."""
    # TensorFlow's C++ ABI lasts for one minor version. Loading across that may crash the process.
    for version in versions:
        if _minor(version) == _minor(installed):
            return version
    if len(versions) == 1:
        raise ImportError(
            f"tf_roiops was built for TensorFlow {versions[0]}, but {installed} is installed. "
            f"Rebuild it with: {how_to_build(package)}"
        )
    oldest, newest = _minor(versions[0]), _minor(versions[-1])
    name = importlib.metadata.packages_distributions().get("tensorflow", ["tensorflow"])[0]
    raise ImportError(
        f"This wheel of tf_roiops serves TensorFlow {oldest} to {newest}, but {installed} is "
        f"installed. Run: {PIP_INSTALL} '{name}=={newest}.*'. For a later TensorFlow, get a newer "
        f"wheel, or build with: {how_to_build(package)}"
    )


def flag_mismatch(info: dict[str, Any], installed_flags: list[str]) -> str | None:
    """Names the macros that the library was compiled with and the installed TensorFlow was not."""
    # The dynamic linker notices another release of Abseil, but not another alignment of tensors.
    missing = [x for x in info["abi_flags"] if x.startswith("-D") and x not in installed_flags]
    return f"this TensorFlow was not compiled with {' '.join(missing)}." if missing else None


def misfit(built_for: str, installed: str, cause: str, package: Path) -> ImportError:
    """Returns the error for a TensorFlow that has the right version but is another build."""
    return ImportError(
        f"tf_roiops, built for TensorFlow {built_for}, failed to load under {installed}: {cause}\n"
        "The library fits only the build of TensorFlow that it was compiled against. The prebuilt "
        "wheels need PyPI's TensorFlow, so install it with pip and not with conda. If you compiled "
        f"TensorFlow yourself, compile tf_roiops for it.\nRebuild it with: {how_to_build(package)}"
    )
