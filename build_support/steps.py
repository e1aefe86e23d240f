"""Runs compile and link commands in parallel, and skips those whose result is at hand.

An output's name holds a hash of its command, so builds with other flags or another TensorFlow
live side by side and share what they can. A record beside it holds a hash of each input.
"""

import fcntl
import hashlib
import json
import re
import shlex
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from build_support import settings
from build_support.settings import BuildError


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _file_digest(path: str) -> str | None:
    file = settings.ROOT / path
    return digest(file.read_bytes()) if file.exists() else None


@dataclass(frozen=True)
class Step:
    label: str
    command: Sequence[str]  # Without "-o".
    name: str
    # Versions of whatever the command reads that is not tracked file by file.
    versions: str = ""
    # A link step lists its inputs. For the others the compiler reports them.
    inputs: Sequence[str] = ()

    @property
    def output(self) -> Path:
        key = digest(json.dumps([self.command, self.versions]).encode())
        return settings.build_folder() / "objects" / f"{key}-{self.name}"

    @property
    def _record(self) -> Path:
        return Path(f"{self.output}.json")

    def is_current(self) -> bool:
        try:
            recorded = json.loads(self._record.read_text())
        except (OSError, ValueError):
            return False
        return self.output.exists() and all(_file_digest(p) == d for p, d in recorded.items())

    def run(self) -> None:
        rule = Path(f"{self.output}.d")
        tracking = [] if self.inputs else ["-MMD", "-MF", str(rule)]
        command = [*self.command, *tracking, "-o", str(self.output)]
        self.output.parent.mkdir(parents=True, exist_ok=True)
        self._record.unlink(missing_ok=True)
        started = time.time()
        result = subprocess.run(command, cwd=settings.ROOT, capture_output=True, text=True)
        messages = result.stdout + result.stderr
        if result.returncode != 0:
            raise BuildError(f"{self.label} failed:\n{shlex.join(command)}\n{messages}")
        finished = time.time()
        print(f"{self.label} ({finished - started:.0f} s)\n{messages}", end="", flush=True)
        inputs = self.inputs or _prerequisites(rule.read_text())
        # A file saved during the run may have been read in either state.
        if not any(started < (settings.ROOT / p).stat().st_mtime <= finished for p in inputs):
            self._record.write_text(json.dumps({path: _file_digest(path) for path in inputs}))


def _prerequisites(make_rule: str) -> list[str]:
    listed = re.split(r":\s", make_rule.replace("\\\n", " "), maxsplit=1)[1]
    return [name.replace("\\ ", " ") for name in re.findall(r"(?:\\ |\S)+", listed)]


def run_all(steps: Sequence[Step], jobs: int, optional: Sequence[Step] = ()) -> list[BuildError]:
    """Brings independent steps up to date, in order. Returns the errors of the optional ones."""
    settings.build_folder().mkdir(parents=True, exist_ok=True)
    # Test processes that run side by side need the same objects.
    with open(settings.build_folder() / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return _run_all(steps, jobs, optional)


def _run_all(steps: Sequence[Step], jobs: int, optional: Sequence[Step]) -> list[BuildError]:
    tolerated = []
    pool = ThreadPoolExecutor(jobs)
    try:
        running = {pool.submit(s.run): s for s in (*optional, *steps) if not s.is_current()}
        for future in as_completed(running):
            try:
                future.result()
            except BuildError as error:
                if running[future] not in optional:
                    raise
                tolerated.append(error)
    finally:
        pool.shutdown(cancel_futures=True)
    return tolerated
