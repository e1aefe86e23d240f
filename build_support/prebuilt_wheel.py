"""Builds a wheel that serves every supported TensorFlow, JAX and Python. Run `make wheel`."""

import argparse
import os
import shlex
import shutil
import sys
from pathlib import Path

from setuptools import build_meta

from build_support import cuda, jax_install, libraries, settings, steps, wheel_targets, wheel_tools
from build_support.settings import BuildError
from build_support.steps import Step
from build_support.tensorflow_install import MINOR_VERSIONS
from build_support.toolchain import Toolchain
from build_support.wheel_targets import Target

_NO_CUDA = "this wheel is for the CPU. Install tf_roiops from source, with nvcc on PATH"


def _choose_compilers(target: Target) -> None:
    tools = wheel_tools.from_conda(*target.compilers)
    old = wheel_tools.from_conda(target.old_runtime) / target.old_runtime_file
    # What the old shared library lacks is linked in privately, as manylinux's own compiler does.
    runtime = [str(old), "-l:libstdc++.a", "-Wl,--exclude-libs,libstdc++.a"]
    os.environ.update(
        CXX=shlex.quote(str(tools / "bin" / target.compiler)),
        CXXFLAGS="",
        LDFLAGS="-s",
        LDLIBS=shlex.join(runtime),
        CUDA_HOME=str(tools),
        TF_ROIOPS_CUDA="1" if target.cuda_architectures else "0",
        TF_ROIOPS_CUDA_ARCHS=target.cuda_architectures or "",
    )


def _build_libraries(target: Target, package: Path) -> None:
    _choose_compilers(target)
    toolkit, _ = cuda.find()
    tensorflows = [wheel_tools.tensorflow(target, minor) for minor in MINOR_VERSIONS]
    newest = Toolchain(tensorflows[-1], toolkit)
    kernels = libraries.kernel_library(newest, toolkit, target.machine)
    placed: dict[Path, Step] = {package / libraries.KERNELS: kernels}
    # A handler that is compiled for the oldest jaxlib runs under all the others.
    jaxlib = wheel_tools.jaxlib(target, jax_install.RANGE[0])
    placed[package / libraries.JAX_LIBRARY] = libraries.jax_library(newest, kernels, jaxlib)
    adapters = {}
    for tensorflow in tensorflows:
        toolchain = Toolchain(tensorflow, toolkit)
        folder = adapters[tensorflow.version] = "tensorflow-{}.{}".format(*tensorflow.minor_version)
        placed[package / folder / libraries.LIBRARY] = libraries.op_library(toolchain, kernels)
        if tensorflow.has_xla_headers:
            with_xla = libraries.xla_library(toolchain, kernels)
            placed[package / folder / libraries.XLA_LIBRARY] = with_xla
    steps.run(list(placed.values()))
    for path, step in placed.items():
        path.parent.mkdir(exist_ok=True)
        shutil.copy(step.output, path)
        # Also drops the folder of this machine that conda's compiler records.
        wheel_tools.run("patchelf", "--set-rpath", "$ORIGIN:$ORIGIN/..", path)
    info = libraries.build_info(
        adapters, tensorflows[-1].abi_flags, jaxlib, toolkit, "" if toolkit else _NO_CUDA
    )
    (package / libraries.BUILD_INFO).write_text(info)


def _tagged(target: Target, wheel: Path) -> Path:
    """Returns a copy with the platform's tag, if every symbol fits that platform."""
    # auditwheel accepts no tag for another processor, but it can find the oldest tag that fits.
    folder = wheel.with_name("audited")
    options = ["--plat", "auto", "--only-plat", "--exclude", "libtensorflow_*"]
    wheel_tools.run("auditwheel", "repair", *options, "--wheel-dir", folder, wheel)
    (audited,) = folder.iterdir()
    target.check_fits(audited.name)
    wheel_tools.run("wheel", "tags", "--remove", "--platform-tag", target.platform, audited)
    return next(folder.iterdir())


def build(target: Target) -> None:
    stage = wheel_tools.FOLDER / f"stage-{target.machine}"
    shutil.rmtree(stage, ignore_errors=True)
    built_in_place = shutil.ignore_patterns("__pycache__", *libraries.OUTPUTS)
    shutil.copytree(settings.ROOT / "tf_roiops", stage / "tf_roiops", ignore=built_in_place)
    _build_libraries(target, stage / "tf_roiops")

    record = stage / build_meta.prepare_metadata_for_build_wheel(str(stage))
    for leftover in stage.glob("*.egg-info"):
        shutil.rmtree(leftover)
    tags = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_{target.machine}\n"
    (record / "WHEEL").write_text(tags)
    wheel_tools.run("wheel", "pack", stage, "--dest-dir", stage)
    (settings.ROOT / "dist").mkdir(exist_ok=True)
    wheel = _tagged(target, *stage.glob("*.whl"))
    print(f"Built {shutil.copy(wheel, settings.ROOT / 'dist')}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machine", metavar="ARCH", help="x86_64 or aarch64")
    try:
        build(wheel_targets.choose(parser.parse_args().machine))
    except BuildError as error:
        sys.exit(str(error))
