"""Finds an interpreter for each library, and runs the libraries one after another."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.libraries import LIBRARIES, OURS, threads
from benchmarks.results import Results
from benchmarks.workloads import Workload

_ROOT = Path(__file__).absolute().parent.parent
# How malloc is set for every library, as a description and glibc's tunables.
ALLOCATORS = {
    "default": ("default allocator settings", []),
    "huge": ("huge pages for every library", ["hugetlb=1"]),
    # One heap that never shrinks, so that no timed call waits for Linux to zero a page.
    "warm": (
        "warm memory for every library",
        ["hugetlb=1", "arena_max=1", "mmap_max=0", f"trim_threshold={1 << 40}"],
    ),
}
# Every block of 64 kB or more is mapped afresh, and unmapped when freed.
_NO_REUSE = ["mmap_threshold=65536"]
_PRINT_MODULES = (
    "import importlib.util, sys; print(*filter(importlib.util.find_spec, sys.argv[1:]))"
)


@dataclasses.dataclass(frozen=True)
class Settings:
    seconds: float
    allocator: str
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
    library: str,
    python: str,
    workloads: list[Workload],
    settings: Settings,
    results: Results,
    is_last_round: bool,
) -> None:
    by_threads: dict[int, list[str]] = {}
    for workload in workloads:
        if workload.threads <= threads():
            by_threads.setdefault(workload.threads or settings.threads, []).append(workload.name)
    for count, names in by_threads.items():
        print(f"Running {library} with {count} thread(s)", file=sys.stderr, flush=True)
        job = {
            "library": library,
            "workloads": names,
            "threads": count,
            "seconds": settings.seconds,
        }
        allocator = _tuned(ALLOCATORS[settings.allocator][1])
        for record in _work(python, job, allocator, results.errors):
            results.add(library, record)
        if LIBRARIES[library].keeps_heaps and is_last_round:
            # oneDNN brings an allocator that keeps memory too.
            no_reuse = {**_tuned(_NO_REUSE), "TF_ROIOPS_KEEP_MB": "0", "TF_ENABLE_ONEDNN_OPTS": "0"}
            for record in _work(python, {**job, "seconds": 0}, no_reuse, results.errors):
                results.replace_peaks(library, record)


def _tuned(malloc: list[str]) -> dict[str, str]:
    tunables = [os.environ.get("GLIBC_TUNABLES"), *(f"glibc.malloc.{x}" for x in malloc)]
    return {"GLIBC_TUNABLES": ":".join(filter(None, tunables))}


def _work(
    python: str, job: dict[str, Any], allocator: dict[str, str], errors: list[str]
) -> list[dict[str, Any]]:
    environment = {
        **os.environ,
        "CUDA_VISIBLE_DEVICES": "",
        **allocator,
        "OMP_NUM_THREADS": str(job["threads"]),
        # These two turn off OpenVINO's and ONNX Runtime's usage reports.
        "CI": "true",
        "ORT_DISABLE_TELEMETRY": "1",
    }
    with tempfile.NamedTemporaryFile("r") as file:
        command = [python, "-m", "benchmarks.worker", json.dumps({**job, "results": file.name})]
        done = subprocess.run(command, cwd=_ROOT, env=environment, capture_output=True, text=True)
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2]
            errors.append(f"{job['library']} stopped with status {done.returncode}: {reason}")
        return [json.loads(line) for line in file]
