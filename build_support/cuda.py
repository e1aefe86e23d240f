"""Finds nvcc and works out the flags that depend on it."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass

from build_support import settings
from build_support.settings import BuildError

# Machine code also runs on later cards of the same major version; PTX covers those after the last.
DEFAULT_ARCHITECTURES = {"12": "70,80,90", "13": "75,80,90"}


@dataclass(frozen=True)
class Cuda:
    nvcc: str
    version: str
    architectures: list[int]

    def command(self) -> list[str]:
        """Returns nvcc with its host compiler and its targets."""
        host_compiler = [word for word in settings.compiler() if not word.startswith("-")][-1]
        newest = self.architectures[-1]
        return [
            self.nvcc,
            f"-ccbin={shutil.which(host_compiler) or host_compiler}",
            *(f"-gencode=arch=compute_{a},code=sm_{a}" for a in self.architectures),
            f"-gencode=arch=compute_{newest},code=compute_{newest}",
            "-Wno-deprecated-gpu-targets",
        ]

    def link_flags(self) -> list[str]:
        """Links the runtime statically and privately, so that the library loads without CUDA."""
        # Toolkits are laid out in several ways, and nvcc knows its own.
        plan = subprocess.run(
            [*self.command(), "--dryrun", "unused.o"], capture_output=True, text=True
        ).stderr
        folders = shlex.split(" ".join(re.findall(r"^#\$ LIBRARIES=(.*)$", plan, re.MULTILINE)))
        hide = "-Wl,--exclude-libs,libcudart_static.a"
        return [*folders, "-lcudart_static", hide, "-ldl", "-lrt", "-lpthread"]


def parse_architectures(text: str) -> list[int]:
    """Reads a list such as "80,90" or "8.0;9.0"."""
    names = re.split(r"[,;\s]+", text.strip())
    if not all(re.fullmatch(r"(sm_)?\d{1,2}\.?\d", name) for name in names):
        raise BuildError(f"TF_ROIOPS_CUDA_ARCHS must be a list such as 80,90, but it is {text!r}.")
    return sorted({int(re.sub(r"\D", "", name)) for name in names})


def _locate_nvcc() -> str | None:
    if home := os.environ.get("CUDA_HOME"):
        return shutil.which(os.path.join(os.path.abspath(home), "bin", "nvcc"))
    return shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


def _version(nvcc: str) -> str:
    banner = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
    match = re.search(r"release (\d+\.\d+)", banner)
    return match[1] if match else "unknown"


def find() -> tuple[Cuda | None, str]:
    """Returns the toolkit to build with, or None and the reason."""
    wanted = settings.switch("TF_ROIOPS_CUDA")
    if wanted is False:
        return None, "TF_ROIOPS_CUDA is 0"
    if nvcc := _locate_nvcc():
        version = _version(nvcc)
        if default := DEFAULT_ARCHITECTURES.get(version.split(".")[0]):
            chosen = parse_architectures(os.environ.get("TF_ROIOPS_CUDA_ARCHS") or default)
            return Cuda(nvcc, version, chosen), ""
        reason = f"{nvcc} has version {version}, not 12 or 13"
    else:
        reason = "nvcc was not found"
    if wanted:
        raise BuildError(f"TF_ROIOPS_CUDA is 1, but {reason}. Set CUDA_HOME to a CUDA toolkit.")
    return None, reason
