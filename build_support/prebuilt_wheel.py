"""Builds the one wheel that serves every supported TensorFlow and Python. Run `make wheel`."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import build_meta

from build_support import cuda, libraries, settings, steps, tensorflow_install
from build_support.interpreters import Interpreter
from build_support.settings import BuildError
from build_support.steps import Step
from build_support.tensorflow_install import TensorFlow
from build_support.toolchain import Toolchain

PLATFORM = "manylinux_2_28_x86_64"
KERNELS = "libtf_roiops_kernels.so"
# Machine code also runs on later cards of the same major version; PTX covers those after the last.
_ARCHITECTURES = "60,70,80,90,100,120"
_COMPILERS = ["cuda-nvcc=12.9", "gcc_linux-64=12", "gxx_linux-64=12", "sysroot_linux-64=2.28"]
# The newest that the platform promises.
_OLD_LIBSTDCXX = ["libstdcxx-ng=7.3"]
_WORK = settings.build_folder() / "wheel"


def _run(program: str, *arguments: str | Path) -> None:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    if not shutil.which(program, path=path):
        raise BuildError(f"The wheel needs {program} on PATH. See docs/building.md.")
    if subprocess.run([program, *arguments], env={**os.environ, "PATH": path}).returncode:
        raise BuildError(f"{program} failed. Its messages are above.")


def _fetched(packages: list[str], program: str, *arguments: str) -> Path:
    """Returns the folder that a command, which ends in the option for it, has installed into."""
    folder = _WORK / f"tools-{settings.digest(' '.join(packages))}"
    if not (folder / ".ready").exists():
        shutil.rmtree(folder, ignore_errors=True)
        _run(program, *arguments, folder, *packages)
        (folder / ".ready").touch()
    return folder


def _from_conda(packages: list[str]) -> Path:
    options = ["--yes", "--quiet", "--channel", "conda-forge", "--prefix"]
    return _fetched(packages, "micromamba", "create", *options)


def _tensorflow(minor: str) -> TensorFlow:
    install = ["-m", "pip", "install", "--quiet", "--no-compile", "--target"]
    folder = _fetched([f"tensorflow-cpu=={minor}.*"], sys.executable, *install)
    found = tensorflow_install.find_in(Interpreter(sys.executable, {"PYTHONPATH": str(folder)}))
    assert found is not None
    return found


def _choose_compilers() -> None:
    tools, old = _from_conda(_COMPILERS), _from_conda(_OLD_LIBSTDCXX)
    # What the old shared library lacks is linked in privately, as manylinux's own compiler does.
    runtime = [str(old / "lib/libstdc++.so.6"), "-l:libstdc++.a", "-Wl,--exclude-libs,libstdc++.a"]
    os.environ.update(
        CXX=shlex.quote(str(tools / "bin/x86_64-conda-linux-gnu-g++")),
        CXXFLAGS="",
        LDFLAGS="-s",
        LDLIBS=shlex.join(runtime),
        CUDA_HOME=str(tools),
        TF_ROIOPS_CUDA="1",
        TF_ROIOPS_CUDA_ARCHS=_ARCHITECTURES,
    )


def _build_libraries(package: Path) -> None:
    _choose_compilers()
    toolkit, _ = cuda.find()
    assert toolkit is not None
    tensorflows = [_tensorflow(minor) for minor in tensorflow_install.MINOR_VERSIONS]
    newest = Toolchain(tensorflows[-1], toolkit)
    objects = libraries.kernel_objects(newest, with_cuda=True)
    kernels = newest.link(KERNELS, objects, toolkit.link_flags(), with_tensorflow=False)
    placed: dict[Path, Step] = {package / KERNELS: kernels}
    adapters = {}
    for tensorflow in tensorflows:
        toolchain = Toolchain(tensorflow, toolkit)
        folder = adapters[tensorflow.version] = "tensorflow-{}.{}".format(*tensorflow.minor_version)
        adapter = toolchain.link(
            libraries.LIBRARY, [*libraries.adapter_objects(toolchain), kernels], []
        )
        placed[package / folder / libraries.LIBRARY] = adapter
        if tensorflow.has_xla_headers:
            with_xla = libraries.xla_library(toolchain, [adapter, kernels])
            placed[package / folder / libraries.XLA_LIBRARY] = with_xla
    steps.run(list(placed.values()))
    for path, step in placed.items():
        path.parent.mkdir(exist_ok=True)
        shutil.copy(step.output, path)
        # Also drops the folder of this machine that conda's compiler records.
        _run("patchelf", "--set-rpath", "$ORIGIN:$ORIGIN/..", path)
    (package / libraries.BUILD_INFO).write_text(libraries.build_info(adapters, toolkit))


def main() -> None:
    stage = _WORK / "stage"
    shutil.rmtree(stage, ignore_errors=True)
    built_in_place = shutil.ignore_patterns("__pycache__", *libraries.OUTPUTS)
    shutil.copytree(settings.ROOT / "tf_roiops", stage / "tf_roiops", ignore=built_in_place)
    _build_libraries(stage / "tf_roiops")

    record = stage / build_meta.prepare_metadata_for_build_wheel(str(stage))
    for leftover in stage.glob("*.egg-info"):
        shutil.rmtree(leftover)
    tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n"
    (record / "WHEEL").write_text(tags)
    _run("wheel", "pack", stage, "--dest-dir", stage)
    # This gives the tag only if every symbol fits it. TensorFlow's libraries are the user's.
    options = ["--plat", PLATFORM, "--only-plat", "--exclude", "libtensorflow_*"]
    _run(
        "auditwheel",
        "repair",
        *options,
        "--wheel-dir",
        settings.ROOT / "dist",
        *stage.glob("*.whl"),
    )


if __name__ == "__main__":
    try:
        main()
    except BuildError as error:
        sys.exit(str(error))
