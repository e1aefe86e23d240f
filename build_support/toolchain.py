"""The compile and link commands for one compiler, TensorFlow and CUDA toolkit."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from build_support import settings
from build_support.cuda import Cuda
from build_support.jax_install import Jaxlib
from build_support.steps import Step
from build_support.tensorflow_install import TensorFlow

# Folders under TensorFlow's include folder that its XLA headers expect on the search path.
XLA_INCLUDES = ("external/highwayhash", "external/farmhash_archive/src")
# The layout of std::string that current compilers and PyPI's TensorFlow use.
_DEFAULT_ABI = ["-D_GLIBCXX_USE_CXX11_ABI=1"]


def _fast_linker() -> list[str]:
    """GNU ld takes 14 s to read TensorFlow's libraries, where gold takes under 2."""
    for flag in ("-fuse-ld=gold", "-fuse-ld=lld"):
        trial = subprocess.run([*settings.compiler(), flag, "-Wl,--version"], capture_output=True)
        if trial.returncode == 0:
            return [flag]
    return []


def string_abi(tensorflow_flags: list[str]) -> list[str]:
    """Returns the flag that every source needs, to lay out std::string as TensorFlow does."""
    return [flag for flag in tensorflow_flags if "CXX11_ABI" in flag]


def warning_flags() -> list[str]:
    strict = ["-Werror"] if settings.switch("TF_ROIOPS_WERROR") else []
    return [*settings.sources()["WARNING_FLAGS"], *strict]


def nvcc_command(cuda: Cuda, tensorflow_flags: list[str]) -> list[str]:
    lists = settings.sources()
    host_flags = [flag for flag in lists["COMPILE_FLAGS"] if flag.startswith("-f")]
    return [
        *cuda.command(),
        *lists["NVCC_FLAGS"],
        *(f"-Xcompiler={flag}" for flag in host_flags + warning_flags()),
        *(["--Werror=all-warnings"] if settings.switch("TF_ROIOPS_WERROR") else []),
        *string_abi(tensorflow_flags),
        "-DTF_ROIOPS_CUDA",
        "-I.",
    ]


class Toolchain:
    def __init__(self, tensorflow: TensorFlow | None, cuda: Cuda | None) -> None:
        self._tensorflow = tensorflow
        self._cuda = cuda
        self._compiler_version = settings.compiler_version()
        self._tensorflow_flags = tensorflow.abi_flags if tensorflow else _DEFAULT_ABI
        self._cxx = [
            *settings.compiler(),
            *settings.sources()["COMPILE_FLAGS"],
            *warning_flags(),
            *string_abi(self._tensorflow_flags),
            *(["-DTF_ROIOPS_CUDA"] if cuda else []),
            "-I.",
            *settings.words("CXXFLAGS"),
        ]

    def compile(self, source: str, flags: Sequence[str] = (), variant: str = "") -> Step:
        label = f"{source} [{variant}]" if variant else source
        return self._object(label, source, [*self._cxx, *flags], "")

    def compile_with_tensorflow(self, source: str, includes: Sequence[str] = ()) -> Step:
        assert self._tensorflow is not None
        # As system headers they raise no warnings and go untracked; the version stands for them.
        folders = [f"-isystem{self._tensorflow.include / name}" for name in ("", *includes)]
        command = [*self._cxx, *self._tensorflow_flags, *folders]
        return self._object(source, source, command, repr(self._tensorflow))

    def compile_with_jaxlib(self, source: str, jaxlib: Jaxlib) -> Step:
        command = [*self._cxx, f"-isystem{jaxlib.include}"]
        return self._object(f"{source} [JAX]", source, command, jaxlib.version)

    def compile_with_nvcc(self, source: str) -> Step:
        assert self._cuda is not None
        command = nvcc_command(self._cuda, self._tensorflow_flags)
        return self._object(source, source, command, self._cuda.version)

    def link(
        self, name: str, parts: Sequence[Step], flags: Sequence[str], with_tensorflow: bool = True
    ) -> Step:
        command = [
            *settings.compiler(),
            "-shared",
            *_fast_linker(),
            f"-Wl,-soname,{name}",
            "-Wl,-z,defs",
            *settings.words("LDFLAGS"),
            *(str(part.output) for part in parts),
            *flags,
            *(self._tensorflow_libraries() if with_tensorflow else []),
            *settings.words("LDLIBS"),
            "-pthread",
        ]
        return Step(name, command, name, inputs=parts)

    def _tensorflow_libraries(self) -> list[str]:
        assert self._tensorflow is not None
        return [f"-L{self._tensorflow.folder}", "-l:libtensorflow_framework.so.2"]

    def _object(self, label: str, source: str, command: list[str], version: str) -> Step:
        name = f"{Path(source).stem}.o"
        return Step(label, [*command, "-c", source], name, self._compiler_version + version)
