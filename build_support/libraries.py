"""Builds the kernels' library, each framework's libraries and the record of what they are for."""

import filecmp
import json
import platform
import shutil
from pathlib import Path

from build_support import cuda, jax_install, settings, steps, tensorflow_install
from build_support.cuda import Cuda
from build_support.jax_install import Jaxlib
from build_support.settings import BuildError
from build_support.steps import Step
from build_support.tensorflow_install import TensorFlow
from build_support.toolchain import XLA_INCLUDES, Toolchain

KERNELS = "libtf_roiops_kernels.so"
LIBRARY = "libtf_roiops.so"
XLA_LIBRARY = "libtf_roiops_xla.so"
JAX_LIBRARY = "libtf_roiops_jax.so"
BUILD_INFO = "build_info.json"
OUTPUTS = (KERNELS, LIBRARY, XLA_LIBRARY, JAX_LIBRARY, BUILD_INFO)
_FIND_NEIGHBOURS = "-Wl,-rpath,$ORIGIN"


def build_info(
    adapters: dict[str, str],
    abi_flags: list[str],
    jaxlib: Jaxlib | None,
    toolkit: Cuda | None,
    no_cuda: str,
) -> str:
    """Returns what the loader needs to know before it loads anything.

    `adapters` gives, for each version of TensorFlow, the folder in the package that serves it.
    """
    facts = {
        "version": settings.package_version(),
        "adapters": adapters,
        "abi_flags": abi_flags,
        "jax": jaxlib and {"jaxlib": jaxlib.version, "ffi": jaxlib.ffi},
        "jaxlib_range": jax_install.RANGE,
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


def jax_library(toolchain: Toolchain, kernels: Step, jaxlib: Jaxlib) -> Step:
    objects = [
        toolchain.compile_with_jaxlib(x, jaxlib) for x in settings.sources()["HANDLER_SOURCES"]
    ]
    # TensorFlow may be in the same process, with another version of XLA's inline functions.
    flags = [_FIND_NEIGHBOURS, "-Wl,-Bsymbolic"]
    return toolchain.link(JAX_LIBRARY, [*objects, kernels], flags, with_tensorflow=False)


def _install(built: Path, target: Path) -> None:
    if target.exists() and filecmp.cmp(built, target, shallow=False):
        return
    # Writing over a library would crash the processes that have it mapped; renaming does not.
    partial = target.with_suffix(".partial.so")
    shutil.copy(built, partial)
    partial.replace(target)


def _for_tensorflow(
    toolchain: Toolchain, kernels: Step, tensorflow: TensorFlow, jobs: int
) -> list[Step]:
    """Builds its libraries, and returns those that there are."""
    library, with_xla = op_library(toolchain, kernels), xla_library(toolchain, kernels)
    no_xla = reason_to_skip_xla(tensorflow)
    try:
        steps.run([library if no_xla else with_xla], jobs)
    except BuildError:
        if no_xla or settings.switch("TF_ROIOPS_XLA"):
            raise
        steps.run([library], jobs)
        no_xla = "it failed to build (TF_ROIOPS_XLA=1 makes that an error)"
    if no_xla:
        print(f"Without the XLA library: {no_xla}")
    return [library] if no_xla else [library, with_xla]


def build(package: Path, jobs: int) -> None:
    """Brings `OUTPUTS` up to date in the folder `package`, for each framework that is installed."""
    jaxlib = jax_install.find()
    tensorflow = None if jaxlib and not tensorflow_install.find() else tensorflow_install.require()
    toolkit, no_cuda = cuda.find()
    if tensorflow:
        print(f"Building against TensorFlow {tensorflow.version} in {tensorflow.folder}")
    if jaxlib:
        print(f"Building against jaxlib {jaxlib.version} in {jaxlib.folder}")
    if toolkit:
        targets = ", ".join(f"sm_{number}" for number in toolkit.architectures)
        print(f"With CUDA {toolkit.version} for {targets} (TF_ROIOPS_CUDA=0 builds without it)")
    else:
        print(f"Without CUDA: {no_cuda}.")

    toolchain = Toolchain(tensorflow, toolkit)
    built = [kernels := kernel_library(toolchain, toolkit)]
    if tensorflow:
        built += _for_tensorflow(toolchain, kernels, tensorflow, jobs)
    if jaxlib:
        built.append(jax_library(toolchain, kernels, jaxlib))
        steps.run(built[-1:], jobs)

    package.mkdir(parents=True, exist_ok=True)
    for step in built:
        _install(step.output, package / step.name)
    for name in set(OUTPUTS) - {step.name for step in built}:
        (package / name).unlink(missing_ok=True)
    adapters, flags = ({tensorflow.version: "."}, tensorflow.abi_flags) if tensorflow else ({}, [])
    (package / BUILD_INFO).write_text(build_info(adapters, flags, jaxlib, toolkit, no_cuda))
