"""The processors that there is a prebuilt wheel for, and the tools that build each wheel."""

import platform
import re
from dataclasses import dataclass

from build_support.settings import BuildError

# The minor version of the oldest glibc that the wheels run on.
GLIBC = 28


@dataclass(frozen=True)
class Target:
    machine: str
    # The machines that can build it.
    hosts: tuple[str, ...]
    # Packages of conda-forge.
    compilers: tuple[str, ...]
    # A package with a libstdc++ as old as the platform's, and the library's place in that package.
    old_runtime: str
    old_runtime_file: str
    # The smallest of PyPI's distributions of TensorFlow for the machine.
    tensorflow: str
    # Machine code also runs on later GPUs of the same major version, and PTX on all after the last.
    cuda_architectures: str | None

    @property
    def platform(self) -> str:
        return f"manylinux_2_{GLIBC}_{self.machine}"

    @property
    def compiler(self) -> str:
        return f"{self.machine}-conda-linux-gnu-g++"

    def check_fits(self, wheel_name: str) -> None:
        """Refuses a wheel whose name, as auditwheel gave it, asks for more than the platform."""
        tag = re.search(rf"manylinux_2_(\d+)_{self.machine}", wheel_name)
        if not tag or int(tag[1]) > GLIBC:
            raise BuildError(
                f"{wheel_name} uses symbols that are too new for {self.platform}. "
                "`auditwheel show` lists them."
            )


X86_64 = Target(
    machine="x86_64",
    hosts=("x86_64",),
    compilers=("cuda-nvcc=12.9", "gcc_linux-64=12", "gxx_linux-64=12", "sysroot_linux-64=2.28"),
    old_runtime="libstdcxx-ng=7.3",
    old_runtime_file="lib/libstdc++.so.6",
    tensorflow="tensorflow-cpu",
    cuda_architectures="60,70,80,90,100,120",
)
AARCH64 = Target(
    machine="aarch64",
    hosts=("aarch64", "x86_64"),
    # conda-forge gives its native compiler and its cross-compiler the same names.
    compilers=("gxx_linux-aarch64=14", "sysroot_linux-aarch64=2.28"),
    old_runtime="libstdcxx-devel_linux-aarch64=8.5",
    old_runtime_file="aarch64-conda-linux-gnu/lib/libstdc++.so.6",
    tensorflow="tensorflow",
    # PyPI's TensorFlow for Arm has no GPU support.
    cuda_architectures=None,
)
_TARGETS = {target.machine: target for target in (X86_64, AARCH64)}


def choose(machine: str) -> Target:
    if machine not in _TARGETS:
        raise BuildError(f"ARCH must be {' or '.join(_TARGETS)}, but it is {machine!r}.")
    target = _TARGETS[machine]
    if platform.system() != "Linux" or platform.machine() not in target.hosts:
        raise BuildError(
            f"The wheel for {machine} is built under Linux on {' or '.join(target.hosts)}, but "
            f"this is {platform.system()} on {platform.machine()}. Build it on such a machine, or "
            "take it from a release."
        )
    return target
