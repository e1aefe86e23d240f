"""Describes compile and link commands, and has ninja bring their outputs up to date.

An output's name holds a hash of its command, so builds with other flags or another TensorFlow
live side by side and share what they can.
"""

import fcntl
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from build_support import settings
from build_support.settings import BuildError

_RULES = """\
rule compile
  command = $run -MMD -MF $out.d -o $out
  depfile = $out.d
  description = $label
rule link
  command = $run -o $out
  description = $label
"""


@dataclass(frozen=True)
class Step:
    label: str
    command: Sequence[str]  # Without "-o".
    name: str
    # Versions of whatever the command reads that is not tracked file by file.
    versions: str = ""
    # A link step lists its inputs. For the others the compiler reports them.
    inputs: Sequence["Step"] = ()

    @cached_property
    def output(self) -> Path:
        key = settings.digest(json.dumps([self.command, self.versions]))
        return _folder() / f"{key}-{self.name}"


def _folder() -> Path:
    # ninja goes by the times of files, which say nothing about another checkout's.
    return settings.build_folder() / f"objects-{settings.digest(str(settings.ROOT))}"


def _ninja() -> str:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    if found := shutil.which("ninja", path=path):
        return found
    raise BuildError(f"ninja is needed to build. Run: {sys.executable} -m pip install ninja")


def _escaped(path: Path) -> str:
    return str(path).replace("$", "$$").replace(" ", "$ ").replace(":", "$:")


def _statements(steps: Sequence[Step]) -> dict[Path, str]:
    found: dict[Path, str] = {}
    for step in steps:
        found |= _statements(step.inputs)
        inputs = " ".join(_escaped(part.output) for part in step.inputs)
        found[step.output] = (
            f"build {_escaped(step.output)}: {'link' if inputs else 'compile'} {inputs}\n"
            f"  run = {shlex.join(step.command).replace('$', '$$')}\n"
            f"  label = {step.label}\n"
        )
    return found


def run(steps: Sequence[Step], jobs: int | None = None) -> None:
    """Brings the steps' outputs up to date, and those of their inputs."""
    _folder().mkdir(parents=True, exist_ok=True)
    manifest = _folder() / "build.ninja"
    command = [_ninja(), "-f", str(manifest), "-j", str(jobs or settings.jobs())]
    # Test processes that run side by side need the same objects.
    with open(_folder() / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        statements = "".join(_statements(steps).values())
        manifest.write_text(f"builddir = {_escaped(_folder())}\n{_RULES}{statements}", "utf-8")
        sys.stdout.flush()
        if subprocess.run(command, cwd=settings.ROOT).returncode:
            raise BuildError("The build failed. The compiler's messages are above.")
