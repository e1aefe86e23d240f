"""Finds the TensorFlow to build against: the user's own, even from inside pip's isolation."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from build_support import interpreters, settings
from build_support.interpreters import Interpreter
from build_support.settings import BuildError

MINOR_VERSIONS = ("2.19", "2.20", "2.21", "2.22")
OLDEST = (2, 19)
SUPPORTED = "tensorflow>=2.19,<2.23"


@dataclass(frozen=True)
class TensorFlow:
    version: str
    folder: str
    # Its compile flags, without the include path.
    abi_flags: list[str]

    @property
    def minor_version(self) -> tuple[int, int]:
        major, minor = self.version.split(".")[:2]
        return int(major), int(minor)

    @property
    def include(self) -> Path:
        return Path(self.folder, "include")

    @property
    def has_xla_headers(self) -> bool:
        needed = ("xla/ffi/api/ffi.h", "tensorflow/compiler/tf2xla/xla_op_kernel.h")
        return self.minor_version > OLDEST and all((self.include / h).exists() for h in needed)


def _probe(question: str, python: Interpreter) -> Any:
    command = [python.program, str(Path(__file__).with_name("probe.py")), question]
    result = subprocess.run(command, env=python.environment, capture_output=True, text=True)
    if result.returncode != 0:
        raise BuildError(f"The installed TensorFlow could not be inspected:\n{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def find_in(python: Interpreter) -> TensorFlow | None:
    if not (entry_point := _probe("entry_point", python)):
        return None
    # An upgrade writes that file anew.
    key = f"{entry_point} {Path(entry_point).stat().st_ctime_ns}"
    facts = settings.remembered(key, lambda: _probe("facts", python))
    return TensorFlow(**facts, folder=str(Path(entry_point).parent))


def find() -> TensorFlow | None:
    pythons = filter(None, [interpreters.of_pip(), interpreters.own()])
    return next(filter(None, map(find_in, pythons)), None)


def require() -> TensorFlow:
    found = find()
    if found is None:
        raise BuildError(
            f"TensorFlow is needed to build. Run: {sys.executable} -m pip install '{SUPPORTED}'"
        )
    if found.minor_version < OLDEST:
        raise BuildError(f"tf_roiops needs {SUPPORTED}, but {found.version} is installed.")
    return found


def requirements() -> list[str]:
    """Asks for TensorFlow at run time only where the user is known to have none.

    Its distributions all write the same files, so to require one is to overwrite any other. Nor is
    the version pinned, or a cached wheel would undo an upgrade: the loader checks that.
    """
    python = interpreters.of_pip()
    return [SUPPORTED] if python and not _probe("entry_point", python) else []
