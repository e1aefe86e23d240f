"""Finds an interpreter for each library, and runs the libraries one after another."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.libraries import LIBRARIES, OURS, threads
from benchmarks.results import Results
from benchmarks.workloads import Workload

_ROOT = Path(__file__).absolute().parent.parent
_PRINT_MODULES = (
    "import importlib.util, sys; print(*filter(importlib.util.find_spec, sys.argv[1:]))"
)


@dataclasses.dataclass(frozen=True)
class Settings:
    seconds: float
    huge_pages: bool
    threads: int


def find_interpreters(candidates: list[str]) -> dict[str, str]:
    """Returns, for each library that is installed, the first candidate that has it."""
    wanted = sorted({module for library in LIBRARIES.values() for module in library.needs})
    homes: dict[str, str] = {}
    for python in candidates:
        command = [python, "-c", _PRINT_MODULES, *wanted]
        modules = set(subprocess.check_output(command, cwd=_ROOT, text=True).split())
        for name, library in LIBRARIES.items():
            if modules.issuperset(library.needs):
                homes.setdefault(name, python)
    return {**homes, OURS: candidates[0]}


def run_library(
    library: str, python: str, workloads: list[Workload], settings: Settings, results: Results
) -> None:
    by_threads: dict[int, list[str]] = {}
    for workload in workloads:
        if workload.threads <= threads():
            by_threads.setdefault(workload.threads or settings.threads, []).append(workload.name)
    for count, names in by_threads.items():
        print(f"Running {library} with {count} thread(s)", file=sys.stderr, flush=True)
        with tempfile.NamedTemporaryFile("r") as file:
            job = {"library": library, "workloads": names, "results": file.name}
            text = json.dumps({**job, "threads": count, "seconds": settings.seconds})
            done = subprocess.run(
                [python, "-m", "benchmarks.worker", text],
                cwd=_ROOT,
                env=_environment(settings.huge_pages, count),
                capture_output=True,
                text=True,
            )
            for line in file:
                results.add(library, json.loads(line))
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2]
            results.errors.append(f"{library} stopped with status {done.returncode}: {reason}")


def _environment(huge_pages: bool, thread_count: int) -> dict[str, str]:
    environment = {
        **os.environ,
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": str(thread_count),
        # These two turn off OpenVINO's and ONNX Runtime's usage reports.
        "CI": "true",
        "ORT_DISABLE_TELEMETRY": "1",
    }
    if huge_pages:
        tunables = [os.environ.get("GLIBC_TUNABLES"), "glibc.malloc.hugetlb=1"]
        environment["GLIBC_TUNABLES"] = ":".join(filter(None, tunables))
    return environment
