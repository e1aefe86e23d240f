"""Words the commands that an import error offers for installing or rebuilding."""

import importlib.metadata
import json
import shlex
import sys
from pathlib import Path

PIP_INSTALL = f"{shlex.quote(sys.executable)} -m pip install"


def _installed_from(package: Path) -> str | None:
    """Returns the source that pip recorded, in the form that pip takes."""
    for found in importlib.metadata.distributions(name="tf_roiops", path=[str(package.parent)]):
        origin = json.loads(found.read_text("direct_url.json") or "{}")
        if vcs := origin.get("vcs_info"):
            return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
        if not origin.get("url", ".whl").endswith(".whl"):
            return str(origin["url"])
    return None


def how_to_build(package: Path) -> str:
    """Returns the command that builds the package in this folder again."""
    if (package.parent / "setup.py").exists() and (package.parent / "cc").exists():
        python = shlex.quote(sys.executable)
        return f"cd {shlex.quote(str(package.parent))} && {python} setup.py build_ext --inplace"
    source = _installed_from(package)
    # pip's cache would give back the wheel that it built before.
    command = f"{PIP_INSTALL} --force-reinstall --no-deps --no-cache-dir"
    return (
        f"{command} {shlex.quote(source)}"
        if source
        else f"{command} .  (in tf_roiops' source folder)"
    )


def not_built(package: Path) -> ImportError:
    return ImportError(
        f"tf_roiops has no native library in {package}. Build it with: {how_to_build(package)}"
    )
