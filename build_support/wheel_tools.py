"""Fetches and runs what a prebuilt wheel is built with. Each download is kept for later builds."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path

from build_support import settings
from build_support.jax_install import Jaxlib
from build_support.settings import BuildError
from build_support.tensorflow_install import TensorFlow
from build_support.wheel_targets import GLIBC, Target

FOLDER = settings.build_folder() / "wheel"
# What all of PyPI's builds report. One for another processor cannot be imported to ask it, so the
# loader compares these with the flags of the TensorFlow that it finds.
_PYPI_ABI_FLAGS = ["-D_GLIBCXX_USE_CXX11_ABI=1", "--std=c++17", "-DEIGEN_MAX_ALIGN_BYTES=64"]


def run(program: str, *arguments: str | Path) -> None:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    if not shutil.which(program, path=path):
        raise BuildError(f"The wheel needs {program} on PATH. See docs/building.md.")
    if subprocess.run([program, *arguments], env={**os.environ, "PATH": path}).returncode:
        raise BuildError(f"{program} failed. Its messages are above.")


def _fetched(key: Sequence[str], fetch: Callable[[Path], None]) -> Path:
    folder = FOLDER / f"tools-{settings.digest(' '.join(key))}"
    if not (folder / ".ready").exists():
        shutil.rmtree(folder, ignore_errors=True)
        fetch(folder)
        (folder / ".ready").touch()
    return folder


def from_conda(*wanted: str) -> Path:
    create = ["create", "--yes", "--quiet", "--channel", "conda-forge", *wanted]
    return _fetched(wanted, lambda folder: run("micromamba", *create, "--prefix", folder))


def _pip_options(machine: str) -> list[str]:
    # pip takes only the tags that it is given, and does not derive the older from the newer.
    tags = [f"--platform=manylinux_2_{glibc}_{machine}" for glibc in range(GLIBC, 16, -1)]
    return [
        *tags,
        f"--platform=manylinux2014_{machine}",
        "--python-version=3.11",
        "--only-binary=:all:",
    ]


def install(machine: str, folder: Path, *wanted: str) -> None:
    """Installs packages for Python 3.11 on `machine`, which need not be this one."""
    options = ["--quiet", "--no-compile", *_pip_options(machine)]
    run(sys.executable, "-m", "pip", "install", *options, "--target", folder, *wanted)


def from_pypi(machine: str, *wanted: str) -> Path:
    key = [*_pip_options(machine), *wanted]
    return _fetched(key, lambda folder: install(machine, folder, *wanted))


def tensorflow(target: Target, minor: str) -> TensorFlow:
    """Returns the headers and libraries of the last release of a minor version."""
    folder = from_pypi(target.machine, "--no-deps", f"{target.tensorflow}=={minor}.*")
    (distribution,) = importlib.metadata.distributions(path=[str(folder)])
    return TensorFlow(distribution.version, str(folder / "tensorflow"), _PYPI_ABI_FLAGS)


def jaxlib(target: Target, version: str) -> Jaxlib:
    return Jaxlib(from_pypi(target.machine, "--no-deps", f"jaxlib=={version}") / "jaxlib")
