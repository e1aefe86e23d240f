"""Runs one library in a process of its own, and writes a line of JSON for each workload."""

import dataclasses
import importlib
import json
import os
import sys
import traceback
from typing import Any

from benchmarks.inputs import make_inputs
from benchmarks.libraries import LIBRARIES, OURS
from benchmarks.measure import measure, resident_megabytes, time_ratio
from benchmarks.pyramid import level_by_level
from benchmarks.workloads import WORKLOADS, Workload


def _run(library: Any, workload: Workload, seconds: float) -> dict[str, Any] | None:
    inputs = make_inputs(workload)
    calls = library.prepare(workload, inputs)
    if calls is None and workload.op == "multilevel_roi_align":
        calls = level_by_level(library.prepare, workload, inputs)
    if calls is None:
        return None
    baseline = resident_megabytes()
    passes = {"forward": measure(calls.forward, calls.read, seconds, baseline)}
    if calls.step:
        passes["step"] = measure(calls.step, calls.read_gradient or calls.read, seconds, baseline)
    base = workload.base
    if seconds and library.__name__.endswith(OURS) and base and base.threads == workload.threads:
        base_calls = library.prepare(base, make_inputs(base))
        for name, result in passes.items():
            result.over_base = time_ratio(getattr(calls, name), getattr(base_calls, name), seconds)
    return {
        "caveat": calls.caveat,
        "passes": {name: dataclasses.asdict(result) for name, result in passes.items()},
    }


def _warm_up(library: Any) -> None:
    """Keeps what a library allocates once, such as its threads, out of the first peak."""
    for name in ("box_head", "dcn_c4"):
        _run(library, dataclasses.replace(WORKLOADS[name], shape=(1, 32, 32, 16), boxes=8), 0)


def main(job: dict[str, Any]) -> None:
    if job["threads"]:
        # Libraries size their thread pools by this as they start.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: job["threads"]])
    library = importlib.import_module(f"benchmarks.libraries.{job['library']}")
    version = importlib.import_module(LIBRARIES[job["library"]].needs[0]).__version__
    version = version.partition("-")[0]  # OpenVINO appends its commit and branch.
    _warm_up(library)
    with open(job["results"], "w") as results:
        for name in job["workloads"]:
            try:
                record = _run(library, WORKLOADS[name], job["seconds"])
            except Exception as error:  # The library may still manage the other workloads.
                record = {"error": traceback.format_exception_only(error)[-1].strip()}
            if record is not None:
                record |= {"workload": name, "version": version}
                print(json.dumps(record), file=results, flush=True)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
