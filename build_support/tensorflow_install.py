"""Finds the TensorFlow to build against: the user's own, even from inside pip's isolation."""

import functools
import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from build_support.settings import BuildError

OLDEST = (2, 19)
SUPPORTED = "tensorflow>=2.19,<2.23"


@dataclass(frozen=True)
class TensorFlow:
    distribution: str
    version: str
    folder: str
    environment: dict[str, str] = field(repr=False)  # The one in which it can be imported.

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

    def abi_flags(self) -> list[str]:
        """Returns TensorFlow's compile flags without its include path. Takes seconds."""
        flags = _probe("compile_flags", self.environment)
        return [flag for flag in flags if not flag.startswith("-I")]


def _probe(question: str, environment: dict[str, str]) -> Any:
    command = [sys.executable, str(Path(__file__).with_name("probe.py")), question]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode != 0:
        raise BuildError(f"The installed TensorFlow could not be inspected:\n{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


@functools.cache
def find() -> TensorFlow | None:
    environments = [dict(os.environ)]
    # pip hides the user's packages from a build with these two variables. Look behind them first.
    hiding = ("PYTHONPATH", "PYTHONNOUSERSITE")
    if all(name in os.environ for name in hiding):
        environments.insert(0, {k: v for k, v in os.environ.items() if k not in hiding})
    for environment in environments:
        if location := _probe("location", environment):
            return TensorFlow(**location, environment=environment)
    return None


def require() -> TensorFlow:
    found = find()
    if found is None:
        raise BuildError(
            f"TensorFlow is needed to build. Run: {sys.executable} -m pip install '{SUPPORTED}'"
        )
    if found.minor_version < OLDEST:
        raise BuildError(f"tf_roiops needs {SUPPORTED}, but {found.version} is installed.")
    return found


def requirement() -> str:
    """Returns the run-time requirement: TensorFlow's C++ ABI lasts for one minor version."""
    found = find()
    if found is None:
        return SUPPORTED
    major, minor = found.minor_version
    return f"{found.distribution}=={major}.{minor}.*"
