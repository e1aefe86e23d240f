"""The builds of cc/sources.bzl that the tests run. Each is incremental and returns a path."""

import dataclasses
import functools
import platform
import shutil
import subprocess
from pathlib import Path

from build_support import cuda, libraries, settings, steps, tensorflow_install, toolchain
from build_support.settings import BuildError
from build_support.steps import Step

_LISTS = settings.sources()
_NEED_A_TOOLKIT = ("cc/cuda/cublas.cc", "cc/cuda/launch_failure.cc", "cc/cuda/sort.cu")
_CUDA = _LISTS["CUDA_KERNEL_SOURCES"] + _LISTS["CUDA_HOST_SOURCES"]


def _testing(*names):
    return [f"cc/testing/{name}.cc" for name in names]


_HOST_RUN = _testing("interface", "cpu_interface", "host_run")
_RUNNER = _HOST_RUN + _testing("runner")


@dataclasses.dataclass(frozen=True)
class _Compiler:
    name: str
    command: tuple[str, ...]

    def compile(self, sources, *flags):
        program, *own_flags = self.command
        command = [program, *_LISTS["COMPILE_FLAGS"], *own_flags, *flags, "-I.", "-c"]
        return [
            Step(f"{x} [{self.name}]", [*command, x], f"{Path(x).stem}.o", _version(program))
            for x in sources
        ]

    def cpu_kernels(self, machine=None, emulate_avx512=False, only=None):
        variants = dict(_LISTS["SIMD_VARIANTS"][machine or platform.machine()])
        variants = {only: variants[only]} if only else variants
        choosing = []
        if emulate_avx512 and "avx512" in variants and not _has_avx512():
            variants["avx512"] = ["-DTF_ROIOPS_ISA=kAvx512", "-DTF_ROIOPS_VECTOR_BYTES=64"]
            choosing = ["-DTF_ROIOPS_EMULATE_AVX512"]
        # The baseline is linked first: of a function that was not inlined, its copy is kept.
        objects = self.compile(_LISTS["CPU_SOURCES"], *choosing)
        for flags in variants.values():
            objects += self.compile(_LISTS["SIMD_SOURCES"], *flags, "-Wno-psabi")
        return objects + self.compile(_LISTS["CORE_SOURCES"])

    def cuda_kernels(self, *flags):
        sources = [x for x in _CUDA if x not in _NEED_A_TOOLKIT] + settings.matching(
            "cc/*/testing/*.cu"
        )
        objects = self.compile(sources, "-xc++", *flags)
        return objects + self.compile(_testing("host_device"), "-O1")

    def link(self, name, objects, *flags):
        inputs = [str(step.output) for step in objects]
        name = f"{self.name}-{name}"
        step = Step(name, [*self.command, *inputs, *flags, "-pthread"], name, inputs=objects)
        steps.run([step])
        return step.output


# Inlined, unrolled and then instrumented, one file of microkernels takes minutes to compile.
_CLANG = ("clang++", "-O0", "-Dalways_inline=", "-gline-tables-only")
# With the fuzzer's counters, so that the fuzzer and the runner share their objects.
_ADDRESS = _Compiler(
    "address",
    (
        *_CLANG,
        "-fsanitize=address,undefined,fuzzer-no-link",
        "-fno-sanitize-recover=all",
        "-fno-sanitize-coverage=trace-cmp,stack-depth",
        "-fno-sanitize-address-use-after-scope",
        "-fsanitize-address-use-after-return=never",
        "-D_GLIBCXX_ASSERTIONS",
    ),
)
_THREAD = _Compiler("thread", (*_CLANG, "-fsanitize=thread"))


def _under_address_sanitizer(sources):
    kernels = _ADDRESS.cpu_kernels(emulate_avx512=True) + _ADDRESS.cuda_kernels()
    return kernels + _ADDRESS.compile(sources, "-O1", "-DTF_ROIOPS_CUDA")


def address_runner():
    """Both back ends and every vector width, under ASan and UBSan."""
    return _ADDRESS.link("runner", _under_address_sanitizer(_RUNNER))


def fuzzer():
    sources = _HOST_RUN + _testing("drawing", "fuzz_values", "fuzz_target")
    sources += settings.matching("cc/*/testing/*.cc")
    return _ADDRESS.link("fuzzer", _under_address_sanitizer(sources), "-fsanitize=fuzzer")


def thread_runner():
    """The CPU back end under TSan, with the inner loops of the newest instruction set alone."""
    objects = _THREAD.cpu_kernels(only=_newest_instruction_set()) + _THREAD.compile(_RUNNER)
    return _THREAD.link("runner", objects, "-no-pie", "-Wl,--unresolved-symbols=ignore-all")


def counting_runner():
    """The CUDA kernels, with their sectors and steps counted. See cc/testing/traffic_meter.cc."""
    compiler = _Compiler("counting", ("g++",))
    hooks = [
        "-fsanitize=thread",
        "--param=tsan-instrument-func-entry-exit=0",
        "-fsanitize-coverage=trace-pc",
    ]
    # The runner wants a CPU back end too, and gets one with no family in it.
    others = [
        *settings.matching("cc/cpu/*.cc"),
        *_LISTS["CORE_SOURCES"],
        *_RUNNER,
        *_testing("traffic_meter"),
    ]
    objects = compiler.cuda_kernels(*hooks) + compiler.compile(others, "-DTF_ROIOPS_CUDA")
    for flags in libraries.simd_variants().values():
        objects += compiler.compile(["cc/cpu/simd/transpose.cc"], *flags)
    return compiler.link("runner", objects)


def buffer_stress(sanitizer):
    compiler = {"address": _ADDRESS, "thread": _THREAD, "plain": _Compiler("plain", ("g++",))}[
        sanitizer
    ]
    sources = ["cc/cpu/buffer.cc", *_testing("buffer_stress")]
    return compiler.link("buffer-stress", compiler.compile(sources))


def aarch64_runner(optimised=True):
    flags = () if optimised else ("-O0", "-Dalways_inline=")
    compiler = _Compiler("aarch64", ("aarch64-linux-gnu-g++", "-static", *flags))
    return compiler.link("runner", compiler.cpu_kernels("aarch64") + compiler.compile(_RUNNER))


def package_runner():
    """The package's own CPU objects, with the heap meter. Needs TensorFlow for its flags."""
    package = toolchain.Toolchain(tensorflow_install.require(), cuda.find()[0])
    objects = [package.compile(x) for x in _LISTS["CPU_SOURCES"] + _LISTS["CORE_SOURCES"]]
    for variant, flags in libraries.simd_variants().items():
        objects += [package.compile(x, flags, variant) for x in _LISTS["SIMD_SOURCES"]]
    objects += [package.compile(x, ["-UTF_ROIOPS_CUDA"]) for x in _RUNNER + _testing("heap_meter")]
    return _Compiler("package", tuple(settings.compiler())).link("runner", objects)


def card_library():
    """The C interface over the CUDA kernels, compiled as the package compiles them."""
    toolkit, reason = cuda.find()
    if toolkit is None:
        raise BuildError(f"The CUDA kernels cannot be built: {reason}.")
    sources = _CUDA + _LISTS["CORE_SOURCES"]
    command = [*toolchain.nvcc_command(toolkit, []), "-lineinfo", "-c"]
    objects = [
        Step(f"{x} [card]", [*command, x], f"{Path(x).stem}.o", toolkit.version)
        for x in sources + _testing("interface")
    ]
    compiler = _Compiler("card", tuple(settings.compiler()))
    return compiler.link("library.so", objects, "-shared", "-Wl,-z,defs", *toolkit.link_flags())


def rehearsal_library():
    """As `card_library`, with the kernels compiled for the host."""
    compiler = _Compiler("rehearsal", (*settings.compiler(), "-O1"))
    objects = compiler.cuda_kernels() + compiler.compile(_LISTS["CORE_SOURCES"])
    objects += compiler.compile(_testing("interface"), "-DTF_ROIOPS_CUDA")
    return compiler.link("library.so", objects, "-shared", "-Wl,-z,defs")


def _processor_has(*flags):
    return set(flags) <= set(Path("/proc/cpuinfo").read_text().split())


def _has_avx512():
    return _processor_has("avx512f", "avx512bw", "avx512dq", "avx512vl")


def _newest_instruction_set():
    if not _processor_has("avx2", "fma", "f16c"):
        return "baseline"
    return "avx512" if _has_avx512() else "avx2"


@functools.cache
def _version(program):
    if not shutil.which(program):
        raise BuildError(f"These tests need {program}. See docs/testing.md.")
    return subprocess.check_output([program, "--version"], text=True)
