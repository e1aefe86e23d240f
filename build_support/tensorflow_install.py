"""Finds the TensorFlow to build against: the user's own, even from inside pip's isolation."""

import sys
from dataclasses import dataclass
from pathlib import Path

from build_support import interpreters, jax_install, settings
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


def find_in(python: Interpreter) -> TensorFlow | None:
    if not (entry_point := interpreters.ask(python, "entry_point", "tensorflow")):
        return None
    # An upgrade writes that file anew.
    key = f"{entry_point} {Path(entry_point).stat().st_ctime_ns}"
    facts = settings.remembered(key, lambda: interpreters.ask(python, "facts"))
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
    """Asks for TensorFlow at run time only where the user is known to have no framework.

    Its distributions all write the same files, so to require one is to overwrite any other. Nor is
    the version pinned, or a cached wheel would undo an upgrade: the loader checks that.
    """
    python = interpreters.of_pip()
    if not python or interpreters.ask(python, "entry_point", "tensorflow") or jax_install.find():
        return []
    return [SUPPORTED]
