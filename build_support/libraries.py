"""Builds the kernels' library, TensorFlow's libraries and the record of what they are for."""

import filecmp
import json
import platform
import shutil
from pathlib import Path

from build_support import cuda, settings, steps, tensorflow_install
from build_support.cuda import Cuda
from build_support.settings import BuildError
from build_support.steps import Step
from build_support.tensorflow_install import TensorFlow
from build_support.toolchain import XLA_INCLUDES, Toolchain

KERNELS = "libtf_roiops_kernels.so"
LIBRARY = "libtf_roiops.so"
XLA_LIBRARY = "libtf_roiops_xla.so"
BUILD_INFO = "build_info.json"
OUTPUTS = (KERNELS, LIBRARY, XLA_LIBRARY, BUILD_INFO)
_FIND_NEIGHBOURS = "-Wl,-rpath,$ORIGIN"


def build_info(
    adapters: dict[str, str], abi_flags: list[str], toolkit: Cuda | None, no_cuda: str
) -> str:
    """Returns what the loader needs to know before it loads anything.

    `adapters` gives, for each version of TensorFlow, the folder in the package that serves it.
    """
    facts = {
        "version": settings.package_version(),
        "adapters": adapters,
        "abi_flags": abi_flags,
        "cuda": toolkit.version if toolkit else None,
        "cuda_architectures": toolkit.architectures if toolkit else [],
        "why_no_cuda": no_cuda,
    }
    return json.dumps(facts, indent=2) + "\n"


def simd_variants(machine: str = platform.machine()) -> dict[str, list[str]]:
    variants: dict[str, dict[str, list[str]]] = settings.sources()["SIMD_VARIANTS"]
    if machine not in variants:
        raise BuildError(f"tf_roiops builds for {' and '.join(variants)}, but this is {machine}.")
    return variants[machine]


def reason_to_skip_xla(tensorflow: TensorFlow) -> str | None:
    wanted = settings.switch("TF_ROIOPS_XLA")
    if wanted is False:
        return "TF_ROIOPS_XLA is 0"
    if tensorflow.has_xla_headers:
        return None
    reason = f"TensorFlow {tensorflow.version} lacks the headers for it"
    if wanted:
        raise BuildError(f"TF_ROIOPS_XLA is 1, but {reason}.")
    return reason


def kernel_objects(
    toolchain: Toolchain, with_cuda: bool, machine: str = platform.machine()
) -> list[Step]:
    """Lists all that is free of TensorFlow."""
    lists = settings.sources()
    for_nvcc = lists["CUDA_KERNEL_SOURCES"] + lists["CUDA_HOST_SOURCES"] if with_cuda else []
    return [
        *map(toolchain.compile_with_nvcc, for_nvcc),
        *map(
            toolchain.compile, lists["CPU_SOURCES"] + lists["CORE_SOURCES"] + lists["API_SOURCES"]
        ),
        *(
            toolchain.compile(source, flags, variant)
            for variant, flags in simd_variants(machine).items()
            for source in lists["SIMD_SOURCES"]
        ),
    ]


def adapter_objects(toolchain: Toolchain) -> list[Step]:
    return list(map(toolchain.compile_with_tensorflow, settings.sources()["TENSORFLOW_SOURCES"]))


def kernel_library(
    toolchain: Toolchain, toolkit: Cuda | None, machine: str = platform.machine()
) -> Step:
    objects = kernel_objects(toolchain, toolkit is not None, machine)
    flags = toolkit.link_flags() if toolkit else []
    return toolchain.link(KERNELS, objects, flags, with_tensorflow=False)


def op_library(toolchain: Toolchain, kernels: Step) -> Step:
    return toolchain.link(LIBRARY, [*adapter_objects(toolchain), kernels], [_FIND_NEIGHBOURS])


def xla_library(toolchain: Toolchain, kernels: Step) -> Step:
    sources = settings.sources()["XLA_SOURCES"] + settings.sources()["HANDLER_SOURCES"]
    objects = [toolchain.compile_with_tensorflow(source, XLA_INCLUDES) for source in sources]
    parts = [*objects, op_library(toolchain, kernels), kernels]
    return toolchain.link(XLA_LIBRARY, parts, [_FIND_NEIGHBOURS, "-l:libtensorflow_cc.so.2"])


def _install(built: Path, target: Path) -> None:
    if target.exists() and filecmp.cmp(built, target, shallow=False):
        return
    # Writing over a library would crash the processes that have it mapped; renaming does not.
    partial = target.with_suffix(".partial.so")
    shutil.copy(built, partial)
    partial.replace(target)


def build(package: Path, jobs: int) -> None:
    """Brings `OUTPUTS` up to date in the folder `package`."""
    tensorflow = tensorflow_install.require()
    toolkit, no_cuda = cuda.find()
    no_xla = reason_to_skip_xla(tensorflow)
    print(f"Building against TensorFlow {tensorflow.version} in {tensorflow.folder}")
    if toolkit:
        targets = ", ".join(f"sm_{number}" for number in toolkit.architectures)
        print(f"With CUDA {toolkit.version} for {targets} (TF_ROIOPS_CUDA=0 builds without it)")
    else:
        print(f"Without CUDA: {no_cuda}.")

    toolchain = Toolchain(tensorflow, toolkit)
    kernels = kernel_library(toolchain, toolkit)
    library, with_xla = op_library(toolchain, kernels), xla_library(toolchain, kernels)
    try:
        steps.run([library if no_xla else with_xla], jobs)
    except BuildError:
        if no_xla or settings.switch("TF_ROIOPS_XLA"):
            raise
        steps.run([library], jobs)
        no_xla = "it failed to build (TF_ROIOPS_XLA=1 makes that an error)"

    package.mkdir(parents=True, exist_ok=True)
    _install(kernels.output, package / KERNELS)
    _install(library.output, package / LIBRARY)
    if no_xla:
        print(f"Without the XLA library: {no_xla}")
        (package / XLA_LIBRARY).unlink(missing_ok=True)
    else:
        _install(with_xla.output, package / XLA_LIBRARY)
    info = build_info({tensorflow.version: "."}, tensorflow.abi_flags, toolkit, no_cuda)
    (package / BUILD_INFO).write_text(info)
