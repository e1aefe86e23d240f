"""The cross-compiled wheel for aarch64 works under qemu, with TensorFlow's own wheel for Arm."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from build_support import settings, wheel_targets
from build_support.settings import ROOT
from build_support.tensorflow_install import MINOR_VERSIONS
from tests.support.arm import EmulatedPython

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        platform.machine() != "x86_64", reason="on Arm, test_installing.py does this"
    ),
]

OLDEST, NEWEST = MINOR_VERSIONS[0], MINOR_VERSIONS[-1]


@pytest.fixture(scope="module")
def wheel() -> Path:
    subprocess.run(["make", "wheel", "ARCH=aarch64"], cwd=ROOT, check=True)
    tag = wheel_targets.AARCH64.platform
    return ROOT / "dist" / f"tf_roiops-{settings.package_version()}-py3-none-{tag}.whl"


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_the_self_check_passes(wheel: Path, version: str, tmp_path: Path) -> None:
    python = EmulatedPython(wheel, version, tmp_path)
    report = python.run("-m", "tf_roiops")
    assert "on Linux aarch64" in report
    assert f"{python.installed}/tf_roiops/tensorflow-{version}/" in report
    assert ("under XLA" in report) == (version != "2.19")
    assert "All checks passed." in report


# What other libraries computed, and the float64 reference in every type.
@pytest.mark.parametrize("tests", ["tests/peers/test_ops.py", "tests/ops/test_values.py"])
def test_outputs_and_gradients_are_right(wheel: Path, tests: str, tmp_path: Path) -> None:
    python = EmulatedPython(wheel, NEWEST, tmp_path)
    # Everything that the tests import, except the package.
    for name in ("tests", "build_support", "cc"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    report = python.run("-m", "pytest", "-q", "-m", "not (extended or slow or gpu)", tests)
    assert re.search(r"^\d+ passed", report, re.MULTILINE)
    print(report)
