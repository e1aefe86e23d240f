"""The Python environment that a build is for, which is not the one that pip runs it in."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from build_support.settings import BuildError


@dataclass(frozen=True)
class Interpreter:
    program: str
    environment: dict[str, str]


def own() -> Interpreter:
    return Interpreter(sys.executable, dict(os.environ))


def of_pip() -> Interpreter | None:
    """Returns that of the pip that started this process, or None if anything else did.

    pip hides the user's packages from a build, by changing PYTHONPATH or by using another virtual
    environment. How pip itself was started shows what it is installing beside.
    """
    parent = Path("/proc", str(os.getppid()))
    try:
        program, *arguments = os.fsdecode((parent / "cmdline").read_bytes()).split("\0")
        entries = os.fsdecode((parent / "environ").read_bytes()).split("\0")
        folder = (parent / "cwd").readlink()
    except OSError:
        return None
    is_pip = any(re.fullmatch(r"pip[\d.]*|__pip-runner__\.py", Path(x).name) for x in arguments[:4])
    if not (is_pip and Path(program).name.startswith("python")):
        return None
    environment = dict(entry.partition("=")[::2] for entry in entries if entry)
    if paths := environment.get("PYTHONPATH"):
        environment["PYTHONPATH"] = os.pathsep.join(
            str(folder / x) for x in paths.split(os.pathsep)
        )
    found = shutil.which(
        str(folder / program) if "/" in program else program, path=environment.get("PATH")
    )
    return Interpreter(found, environment) if found else None


def ask(python: Interpreter, *question: str) -> Any:
    """Returns the answer of probe.py."""
    command = [python.program, str(Path(__file__).with_name("probe.py")), *question]
    result = subprocess.run(command, env=python.environment, capture_output=True, text=True)
    if result.returncode != 0:
        raise BuildError(f"The installed frameworks could not be inspected:\n{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])
