"""Finds the jaxlib whose FFI headers the handler for JAX is compiled with."""

import re
from dataclasses import dataclass
from pathlib import Path

from build_support import interpreters

# The oldest version that is supported, and the first that is not.
RANGE = ("0.8.2", "0.13")


@dataclass(frozen=True)
class Jaxlib:
    folder: Path

    @property
    def include(self) -> Path:
        return self.folder / "include"

    @property
    def version(self) -> str:
        return self._find("version.py", r"""(?m)^_version = ['"](.+)['"]""")

    @property
    def ffi(self) -> int:
        """A handler runs under a jaxlib whose FFI has this minor version, or a later one."""
        return int(self._find("include/xla/ffi/api/c_api.h", r"#define XLA_FFI_API_MINOR (\d+)"))

    def _find(self, file: str, pattern: str) -> str:
        return str(re.findall(pattern, (self.folder / file).read_text())[0])


def _numbers(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", version)[:3]))


def find() -> Jaxlib | None:
    """Returns the user's jaxlib, even from inside pip's isolation, unless it is too old."""
    python = interpreters.of_pip() or interpreters.own()
    entry_point = interpreters.ask(python, "entry_point", "jaxlib")
    found = Jaxlib(Path(entry_point).parent) if entry_point else None
    return found if found and _numbers(found.version) >= _numbers(RANGE[0]) else None
