"""Chooses an nvcc that suits this machine, and the architectures to compile for."""

import glob
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from build_support import driver, settings
from build_support.driver import OLDEST_FOR_TOOLKIT, Driver
from build_support.settings import BuildError

# With no card to go by: the oldest that both toolkits know. Its PTX serves every later card.
_ARCHITECTURE_WITHOUT_CARD = 75
_OLDEST_ARCHITECTURE = {12: 60, 13: 75}
_SYSTEM_NVCC = "/usr/local/cuda*/bin/nvcc"
# PyPI has no nvcc 12. The parts do not pin each other, and must match.
_FROM_PYPI = [
    f"nvidia-{part}==13.0.*"
    for part in ("cuda-nvcc", "cuda-crt", "cuda-runtime", "cuda-cccl", "nvvm")
]


class _Unsuitable(Exception):
    """Says why an nvcc is passed over."""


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
        # pip's toolkit keeps them where its own nvcc does not look.
        folders += [f"-L{Path(self.nvcc).parents[1] / 'lib'}"] * ("nvidia/cu13" in self.nvcc)
        hide = "-Wl,--exclude-libs,libcudart_static.a"
        return [*folders, "-lcudart_static", hide, "-ldl", "-lrt", "-lpthread"]


def parse_architectures(text: str) -> list[int]:
    """Reads a list such as "80,90" or "8.0;9.0"."""
    names = re.split(r"[,;\s]+", text.strip())
    if not all(re.fullmatch(r"(sm_)?\d{1,2}\.?\d", name) for name in names):
        raise BuildError(f"TF_ROIOPS_CUDA_ARCHS must be a list such as 80,90, but it is {text!r}.")
    return sorted({int(re.sub(r"\D", "", name)) for name in names})


def _candidates() -> list[str]:
    if home := os.environ.get("CUDA_HOME"):
        places = [os.path.join(os.path.abspath(home), "bin", "nvcc")]
    else:
        places = ["nvcc", *sorted(glob.glob(_SYSTEM_NVCC), key=len)]
    places += [os.path.join(folder, "nvidia/cu13/bin/nvcc") for folder in sys.path]
    return list(dict.fromkeys(filter(None, map(shutil.which, places))))


def _ask(nvcc: str, option: str) -> str:
    return subprocess.run([nvcc, option], capture_output=True, text=True).stdout


def _architectures_for(nvcc: str, major: int, cards: list[int]) -> list[int]:
    """A card that is newer than the toolkit gets the latest, whose PTX its driver compiles."""
    if min(cards) < _OLDEST_ARCHITECTURE[major]:
        raise _Unsuitable(f"{nvcc} cannot compile for a card as old as sm_{min(cards)}")
    known = [int(x) for x in re.findall(r"sm_(\d+)", _ask(nvcc, "--list-gpu-code"))]
    return sorted({max((x for x in known if x <= card), default=card) for card in cards})


def _try_to_compile(toolkit: Cuda) -> bool:
    command = [*toolkit.command(), *settings.sources()["NVCC_FLAGS"], "-I.", "-x", "cu"]
    command += ["-c", "cc/cuda/pack.h", "-o", os.devnull]
    result = subprocess.run(command, cwd=settings.ROOT, capture_output=True, text=True)
    if result.returncode:
        lines = (result.stderr + result.stdout).strip().splitlines() or [""]
        first = next((line for line in lines if re.search("error|fatal", line)), lines[0])
        raise _Unsuitable(f"{toolkit.nvcc} cannot compile with {settings.compiler()[-1]} ({first})")
    return True


def _examine(nvcc: str, machine: Driver | None) -> Cuda:
    match = re.search(r"release ((\d+)\.\d+)", _ask(nvcc, "--version"))
    version, major = (match[1], int(match[2])) if match else ("unknown", 0)
    if major not in OLDEST_FOR_TOOLKIT:
        raise _Unsuitable(f"{nvcc} has version {version}, not 12 or 13")
    chosen = os.environ.get("TF_ROIOPS_CUDA_ARCHS")
    if machine and machine.version < OLDEST_FOR_TOOLKIT[major]:
        problem = (
            f"{nvcc} has version {version}, which needs driver {OLDEST_FOR_TOOLKIT[major]}, and "
            f"this machine has {machine.version}"
        )
        # Both switches together say that the build is meant for another machine.
        if not (chosen and settings.switch("TF_ROIOPS_CUDA")):
            raise _Unsuitable(problem)
        print(f"Warning: {problem}. The kernels will not run here.", file=sys.stderr)
    if chosen:
        architectures = parse_architectures(chosen)
    elif machine:
        architectures = _architectures_for(nvcc, major, machine.architectures)
    else:
        architectures = [_ARCHITECTURE_WITHOUT_CARD]
    toolkit = Cuda(nvcc, version, architectures)
    key = repr([toolkit, toolkit.command(), settings.compiler_version()])
    settings.remembered(key, lambda: _try_to_compile(toolkit))
    return toolkit


def _suits(machine: Driver, major: int) -> bool:
    return (
        machine.version >= OLDEST_FOR_TOOLKIT[major]
        and min(machine.architectures) >= _OLDEST_ARCHITECTURE[major]
    )


def _what_to_install(machine: Driver | None) -> str:
    if machine and not _suits(machine, 12):
        return "tf_roiops needs driver 525 or later, and a card of sm_60 or later"
    return (
        "Use the prebuilt wheel, or get nvcc 12 and a compiler that it accepts with `conda create "
        "--prefix DIR --channel conda-forge cuda-nvcc=12.9 gxx=12`, and reinstall with "
        "CUDA_HOME=DIR CXX=DIR/bin/g++"
    )


def _search(machine: Driver | None) -> tuple[Cuda | None, str]:
    reasons = []
    for nvcc in _candidates():
        try:
            return _examine(nvcc, machine), ""
        except _Unsuitable as reason:
            reasons.append(str(reason))
    return None, "; ".join(reasons) or "nvcc was not found"


def find() -> tuple[Cuda | None, str]:
    """Returns the toolkit to build with, or None and the reason with its cure."""
    wanted = settings.switch("TF_ROIOPS_CUDA")
    if wanted is False:
        return None, "TF_ROIOPS_CUDA is 0. Reinstall without that"
    machine = driver.find()
    toolkit, reason = _search(machine)
    if toolkit:
        return toolkit, ""
    if wanted:
        raise BuildError(f"TF_ROIOPS_CUDA is 1, but {reason}. {_what_to_install(machine)}.")
    return None, f"{reason}. {_what_to_install(machine)}"


def requirements() -> list[str]:
    """Returns what pip should bring for a machine that has a card and no nvcc to suit it."""
    machine = None if settings.switch("TF_ROIOPS_CUDA") is False else driver.find()
    return _FROM_PYPI if machine and _suits(machine, 13) and not _search(machine)[0] else []


if __name__ == "__main__":
    print(*requirements(), sep="\n")
