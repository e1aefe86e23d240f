"""What a build is told: the lists in cc/sources.bzl, and the environment's switches."""

import ast
import hashlib
import json
import os
import re
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


class BuildError(Exception):
    """A failure whose message tells the user what to do."""


def sources() -> dict[str, Any]:
    """Returns the assignments in cc/sources.bzl, with the patterns of sources expanded."""
    module = ast.parse((ROOT / "cc" / "sources.bzl").read_text(encoding="utf-8"))
    literals = {
        ast.unparse(statement.targets[0]): ast.literal_eval(statement.value)
        for statement in module.body
        if isinstance(statement, ast.Assign)
    }
    return {
        name: matching(*value) if name.endswith("_SOURCES") else value
        for name, value in literals.items()
    }


def matching(*patterns: str) -> list[str]:
    return sorted(str(path.relative_to(ROOT)) for p in patterns for path in ROOT.glob(p))


def package_version() -> str:
    # Python 3.10 has no TOML parser.
    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    return str(re.findall(r'^version = "(.+)"$', project, re.MULTILINE)[0])


def switch(name: str) -> bool | None:
    """Reads a variable that is 0, 1, or unset to let the build decide."""
    value = os.environ.get(name, "")
    if value not in ("", "0", "1"):
        raise BuildError(f"{name} must be 0, 1 or unset, but it is {value!r}.")
    return value == "1" if value else None


def words(name: str) -> list[str]:
    return shlex.split(os.environ.get(name, ""))


def compiler() -> list[str]:
    return words("CXX") or ["c++"]


def compiler_version() -> str:
    try:
        return subprocess.check_output([*compiler(), "--version"], text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise BuildError(f"A C++17 compiler is needed; install one or set CXX. {error}") from None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def remembered(key: str, find_out: Callable[[], Any]) -> Any:
    """Keeps an answer that takes seconds for later builds. An exception is not kept."""
    file = build_folder() / f"{digest(key)}.json"
    if not file.exists():
        answer = json.dumps(find_out())
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(answer)
    return json.loads(file.read_text())


def build_folder() -> Path:
    return Path(os.environ.get("TF_ROIOPS_BUILD_DIR") or ROOT / ".build").resolve()


def jobs() -> int:
    # A file that includes TensorFlow takes a gigabyte or more to compile, hence the cap.
    value = os.environ.get("TF_ROIOPS_JOBS") or str(min(len(os.sched_getaffinity(0)), 8))
    if not value.isdecimal() or int(value) < 1:
        raise BuildError(f"TF_ROIOPS_JOBS must be a positive integer, but it is {value!r}.")
    return int(value)
