"""The CPU kernels on processors that qemu emulates."""

import functools
import platform
import shutil

import pytest

from tests.support import cases
from tests.support.marks import slow_unless
from tests.support.standalone import builds, calls, checks
from tests.support.standalone.runner import Runner

pytestmark = [
    pytest.mark.extended,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the host must be x86-64"),
]

# The emulator's command, its build, and the instruction sets that must be found there.
PROCESSORS = {
    "core2": (["qemu-x86_64", "-cpu", "core2duo"], builds.package_runner, ["baseline"]),
    "aarch64": (["qemu-aarch64", "-cpu", "cortex-a53"], builds.aarch64_runner, ["baseline"]),
}
# The optimised build takes minutes to compile.
PROCESSORS["aarch64-unoptimised"] = (
    PROCESSORS["aarch64"][0],
    functools.partial(builds.aarch64_runner, optimised=False),
    ["baseline"],
)


@pytest.fixture(scope="module", params=slow_unless(PROCESSORS, lambda name: name != "aarch64"))
def runner(request):
    emulator, build, instruction_sets = PROCESSORS[request.param]
    assert shutil.which(emulator[0]), f"These tests need {emulator[0]}. See docs/testing.md."
    with Runner(*emulator, build()) as started:
        assert started.instruction_sets == instruction_sets
        yield started


@pytest.mark.covers("runner op dtype", "runner name")
@pytest.mark.parametrize("name", [f"small{seed}" for seed in range(10)])
@pytest.mark.parametrize("dtype", calls.FLOAT_TYPES)
@pytest.mark.parametrize("op", cases.OPS)
def test_results_are_the_references(runner, op, dtype, name):
    checks.against_reference(lambda x: runner.cpu(x, threads=2), cases.get(op, name), dtype)
