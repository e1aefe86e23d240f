"""The compile and link commands for one compiler, TensorFlow and CUDA toolkit."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

from build_support import settings
from build_support.cuda import Cuda
from build_support.settings import BuildError
from build_support.steps import Step, digest
from build_support.tensorflow_install import TensorFlow

# Folders under TensorFlow's include folder that its XLA headers expect on the search path.
XLA_INCLUDES = ("external/highwayhash", "external/farmhash_archive/src")


def _compiler_version() -> str:
    try:
        return subprocess.check_output([*settings.compiler(), "--version"], text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise BuildError(f"A C++17 compiler is needed; install one or set CXX. {error}") from None


def _cached_abi_flags(tensorflow: TensorFlow) -> list[str]:
    cache = settings.build_folder() / f"{digest(repr(tensorflow).encode())}-flags.json"
    if not cache.exists():
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_text(json.dumps(tensorflow.abi_flags()))
    return list(json.loads(cache.read_text()))


class Toolchain:
    def __init__(self, tensorflow: TensorFlow, cuda: Cuda | None) -> None:
        lists = settings.sources()
        self._tensorflow = tensorflow
        self._cuda = cuda
        self._compiler_version = _compiler_version()
        self._tensorflow_flags = _cached_abi_flags(tensorflow)
        # Every source must agree with TensorFlow on the layout of std::string.
        self._string_abi = [flag for flag in self._tensorflow_flags if "CXX11_ABI" in flag]
        self._strict = bool(settings.switch("TF_ROIOPS_WERROR"))
        self._warnings = lists["WARNING_FLAGS"] + ["-Werror"] * self._strict
        self._cxx = [
            *settings.compiler(),
            *lists["COMPILE_FLAGS"],
            *self._warnings,
            *self._string_abi,
            *(["-DTF_ROIOPS_CUDA"] if cuda else []),
            "-I.",
            *settings.words("CXXFLAGS"),
        ]

    def compile(self, source: str, flags: Sequence[str] = (), variant: str = "") -> Step:
        label = f"{source} [{variant}]" if variant else source
        return self._object(label, source, [*self._cxx, *flags], "")

    def compile_with_tensorflow(self, source: str, includes: Sequence[str] = ()) -> Step:
        # As system headers they raise no warnings and go untracked; the version stands for them.
        folders = [f"-isystem{self._tensorflow.include / name}" for name in ("", *includes)]
        command = [*self._cxx, *self._tensorflow_flags, *folders]
        return self._object(source, source, command, repr(self._tensorflow))

    def compile_with_nvcc(self, source: str) -> Step:
        assert self._cuda is not None
        command = [
            *self._cuda.command(),
            *self._string_abi,
            *(f"-Xcompiler={flag}" for flag in self._warnings),
            *(["--Werror=all-warnings"] if self._strict else []),
        ]
        return self._object(source, source, command, self._cuda.version)

    def link(self, name: str, parts: Sequence[Step], flags: Sequence[str]) -> Step:
        inputs = [str(part.output) for part in parts]
        command = [
            *settings.compiler(),
            "-shared",
            f"-Wl,-soname,{name}",
            "-Wl,-z,defs",
            *settings.words("LDFLAGS"),
            *inputs,
            # TensorFlow comes last: it exports stubs of the CUDA runtime, and a library bound to
            # them would not load under tensorflow-cpu.
            *flags,
            f"-L{self._tensorflow.folder}",
            "-l:libtensorflow_framework.so.2",
            "-pthread",
        ]
        return Step(name, command, name, inputs=inputs)

    def _object(self, label: str, source: str, command: list[str], version: str) -> Step:
        name = f"{Path(source).stem}.o"
        return Step(label, [*command, "-c", source], name, self._compiler_version + version)
