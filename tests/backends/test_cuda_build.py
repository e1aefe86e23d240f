"""What can be known of the CUDA kernels from compiling them, without a card."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from build_support import settings
from tests.support import cases

_REPORT = re.compile(
    r"Function properties for (\S+)\s+\d+ bytes stack frame, (\d+) bytes spill stores"
)


def spills(nvcc, architecture, source, *flags):
    """Returns the bytes of registers that each function of `source` spills, by its C++ name."""
    command = [nvcc, *settings.sources()["NVCC_FLAGS"], *flags, f"-arch=sm_{architecture}"]
    command += ["-cubin", "--resource-usage", "-I.", source, "-o", os.devnull]
    result = subprocess.run(command, cwd=settings.ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    report = result.stdout + result.stderr
    readable = subprocess.check_output(["c++filt"], input=report, text=True)
    names = re.findall(r"Function properties for (.*)", readable)
    return {name: int(size) for name, (_, size) in zip(names, _REPORT.findall(report), strict=True)}


@pytest.mark.extended
def test_no_float32_or_16_bit_kernel_spills_registers(toolkit):
    sources = settings.sources()["CUDA_KERNEL_SOURCES"]
    for architecture in toolkit.architectures:
        with ThreadPoolExecutor(settings.jobs()) as pool:
            reports = [pool.submit(spills, toolkit.nvcc, architecture, x) for x in sources]
        for source, report in zip(sources, reports, strict=True):
            assert any("RunThreads" in name for name in report.result()), source
            spilling = {k: n for k, n in report.result().items() if n and "<double" not in k}
            assert not spilling, f"{source} for sm_{architecture}"


@pytest.mark.extended
def test_a_spill_would_be_noticed(toolkit, tmp_path):
    source = tmp_path / "crowded.cu"
    source.write_text("""
        __global__ void Crowded(volatile float* data) {
          float held[64];
          _Pragma("unroll") for (int i = 0; i < 64; ++i) held[i] = data[i];
          _Pragma("unroll") for (int i = 0; i < 64; ++i) data[i] = held[63 - i];
        }""")
    found = spills(toolkit.nvcc, toolkit.architectures[0], source, "-maxrregcount=24")
    assert found["Crowded(float volatile*)"] > 0


def test_every_op_has_a_gpu_kernel_exactly_when_built_with_cuda():
    from tensorflow.python.framework import kernels

    from tf_roiops._core import library

    names = [name for name in dir(library.ops) if name.startswith("Roiops")]
    smallest = [cases.small(op) for op in cases.OPS]
    gradient_ops = {case.raw_op + "Grad" for case in smallest if case.differentiable}
    assert set(names) == {case.raw_op for case in smallest} | gradient_ops
    for name in names:
        devices = {x.device_type for x in kernels.get_registered_kernels_for_op(name).kernel}
        assert "CPU" in devices, name
        assert ("GPU" in devices) == bool(library.BUILD_INFO["cuda"]), name
