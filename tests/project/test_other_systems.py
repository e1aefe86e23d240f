"""A build that cannot work on this system stops at once, and names what does work."""

import platform
import subprocess
import sys
from pathlib import Path

import pytest

from build_support import settings, wheel_targets
from build_support.settings import BuildError

# Calls the build backend as pip does. Windows has no fcntl, and neither system has an affinity.
AS_PIP = """
import os, sys, setuptools.build_meta, setuptools.command.build_ext
hook, sys.platform, folder = sys.argv[1:]
sys.modules["fcntl"] = None
del os.sched_getaffinity
from build_support import backend
getattr(backend, hook)(*([] if hook.startswith("get_requires") else [folder]))
"""


# pip's first hook: with build isolation, for an editable install, and without isolation.
@pytest.mark.parametrize(
    ("system", "hook"),
    [
        ("darwin", "get_requires_for_build_wheel"),
        ("win32", "get_requires_for_build_editable"),
        ("win32", "prepare_metadata_for_build_wheel"),
    ],
)
def test_pip_stops_on_macos_and_windows(system: str, hook: str, tmp_path: Path) -> None:
    command = [sys.executable, "-c", AS_PIP, hook, system, str(tmp_path)]
    result = subprocess.run(command, cwd=settings.ROOT, capture_output=True, text=True)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    for words in (f"this is {system}", "Linux container", "WSL 2", "portable()", "export_onnx"):
        assert words in result.stderr


def test_a_wheel_for_an_unknown_processor_is_refused() -> None:
    with pytest.raises(BuildError, match="ARCH must be x86_64 or aarch64, but it is 'arm64'"):
        wheel_targets.choose("arm64")


def test_an_arm_machine_builds_only_its_own_wheel(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert wheel_targets.choose("aarch64").platform == "manylinux_2_28_aarch64"
    with pytest.raises(BuildError, match="under Linux on x86_64, but this is Linux on aarch64"):
        wheel_targets.choose("x86_64")


def test_no_wheel_is_built_on_macos(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    with pytest.raises(BuildError, match="but this is Darwin"):
        wheel_targets.choose("aarch64")


@pytest.mark.parametrize(
    "tag", ["manylinux_2_34_aarch64", "manylinux_2_28_x86_64", "linux_aarch64"]
)
def test_a_wheel_that_needs_more_than_the_platform_does_not_get_its_tag(tag: str) -> None:
    wheel_targets.AARCH64.check_fits("a-1-py3-none-manylinux_2_28_aarch64.whl")
    with pytest.raises(BuildError, match="too new for manylinux_2_28_aarch64"):
        wheel_targets.AARCH64.check_fits(f"a-1-py3-none-{tag}.whl")
