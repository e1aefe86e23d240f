"""Python for aarch64, with PyPI's TensorFlow for it, under qemu."""

import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

from build_support import wheel_tools


def _system() -> Path:
    """Python, and the oldest glibc that the wheel's tag allows."""
    # micromamba cannot ask another platform for its glibc.
    with mock.patch.dict(os.environ, CONDA_OVERRIDE_GLIBC="2.28"):
        packages = ["python=3.11", "libstdcxx", "sysroot_linux-aarch64=2.28"]
        return wheel_tools.from_conda("--platform=linux-aarch64", *packages)


class EmulatedPython:
    """Has one minor version of TensorFlow and a wheel of tf_roiops, and no compiler."""

    def __init__(self, wheel: Path, tensorflow: str, folder: Path) -> None:
        assert shutil.which("qemu-aarch64"), "These tests need qemu-aarch64. See docs/testing.md."
        system = _system()
        packages = wheel_tools.from_pypi(
            "aarch64", f"tensorflow=={tensorflow}.*", "pytest", "shapely"
        )
        self.folder = folder
        self.installed = folder / "site-packages"
        wheel_tools.install("aarch64", self.installed, "--no-deps", str(wheel))
        sysroot = system / "aarch64-conda-linux-gnu/sysroot"
        # The processor of Graviton 1, which has nothing beyond the first Armv8.
        emulator = [shutil.which("qemu-aarch64"), "-cpu", "cortex-a72", "-L", sysroot]
        self._command = [*emulator, "-E", f"LD_LIBRARY_PATH={system}/lib", system / "bin/python"]
        self._environment = {
            "HOME": str(folder),
            "PATH": str(folder),
            "PYTHONPATH": os.pathsep.join([str(self.installed), str(packages)]),
        }

    def run(self, *arguments: str | Path) -> str:
        """Returns what the command printed, if it succeeded."""
        result = subprocess.run(
            [*self._command, *arguments],
            cwd=self.folder,
            env=self._environment,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout
