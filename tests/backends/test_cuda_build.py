"""What can be known of the CUDA kernels from compiling them, without a card."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from build_support import settings
from tests.support import cases
from tests.support.marks import slow_unless

_REPORT = re.compile(
    r"Function properties for (.*)\n.* (\d+) bytes spill stores.*\n.*Used (\d+) reg"
)
# These run only under determinism.
# By a pattern in a kernel's name. A volume's sample has 8 corners, and a bicubic one 16.
_MAY_TAKE = {
    r"GatherKernel|CollectKernel|RowSlopesKernel|FinishKernel|SolveKernel|, 3, 2>": 128,
    r", 2, 4>": 168,
}


def resources(nvcc, architecture, source, *flags):
    """Returns each function's bytes of spills and its registers, by its C++ name."""
    command = [nvcc, *settings.sources()["NVCC_FLAGS"], *flags, f"-arch=sm_{architecture}"]
    command += ["-cubin", "--resource-usage", "-I.", source, "-o", os.devnull]
    result = subprocess.run(command, cwd=settings.ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    report = subprocess.check_output(["c++filt"], input=result.stdout + result.stderr, text=True)
    return {name: (int(spilled), int(used)) for name, spilled, used in _REPORT.findall(report)}


# The sort's kernels are CUB's.
SOURCES = [x for x in settings.sources()["CUDA_KERNEL_SOURCES"] if x != "cc/cuda/sort.cu"]


@pytest.mark.extended
@pytest.mark.parametrize("source", slow_unless(SOURCES, lambda x: x == SOURCES[0]))
def test_float32_and_16_bit_kernels_take_few_registers_and_spill_none(source, toolkit):
    with ThreadPoolExecutor(settings.jobs()) as pool:
        reports = pool.map(lambda x: resources(toolkit.nvcc, x, source), toolkit.architectures)
    for architecture, report in zip(toolkit.architectures, reports, strict=True):
        assert any("RunThreads" in name for name in report)
        for name, (spilled, registers) in report.items():
            # With 80, a multiprocessor holds 24 warps.
            most = max([80, *(n for x, n in _MAY_TAKE.items() if re.search(x, name))])
            assert "<double" in name or (not spilled and registers <= most), (name, architecture)


@pytest.mark.extended
def test_a_spill_would_be_noticed(toolkit, tmp_path):
    source = tmp_path / "crowded.cu"
    source.write_text("""
        __global__ void Crowded(volatile float* data) {
          float held[64];
          _Pragma("unroll") for (int i = 0; i < 64; ++i) held[i] = data[i];
          _Pragma("unroll") for (int i = 0; i < 64; ++i) data[i] = held[63 - i];
        }""")
    found = resources(toolkit.nvcc, toolkit.architectures[0], source, "-maxrregcount=24")
    assert found["Crowded(float volatile*)"][0] > 0


def test_every_op_has_a_gpu_kernel_exactly_when_built_with_cuda():
    from tensorflow.python.framework import kernels

    from tf_roiops._tensorflow import library

    names = [name for name in dir(library.ops) if name.startswith("Roiops")]
    smallest = [cases.small(variant) for variant in cases.VARIANTS]
    gradient_ops = {case.raw_op + "Grad" for case in smallest if case.differentiable}
    gradient_ops |= {cases.small(x).raw_op + "Tangent" for x in cases.having("selects")}
    byte_ops = {case.raw_op + "Bytes" for case in smallest if case.reads_bytes}
    assert set(names) == {case.raw_op for case in smallest} | gradient_ops | byte_ops
    for name in names:
        devices = {x.device_type for x in kernels.get_registered_kernels_for_op(name).kernel}
        assert "CPU" in devices, name
        assert ("GPU" in devices) == bool(library.BUILD_INFO["cuda"]), name
