"""Counts what each pass would ask of a card, beside the obvious kernels. These are not times.

Run `python -m tests.backends.traffic [PATTERN...]` for a table.
"""

import fnmatch
import sys

from benchmarks.inputs import make_inputs
from benchmarks.workloads import SUITES, WORKLOADS
from tests.support.standalone import builds, calls
from tests.support.standalone.runner import KERNELS, Runner
from tests.support.standalone.scratch import case_of

COUNTED = [
    *SUITES["main"],
    *(x.vary("clustered", objects=3) for x in SUITES["main"] if x.boxes),
    *(WORKLOADS[f"box_head/{x}"] for x in ("max", "3_channels", "100_channels")),
    *SUITES["convolutions"],
    *SUITES["sampling"],
    *SUITES["correlation"],
    *(x for x in SUITES["resizing"] if x.dtype == "float32"),
]
_COLUMNS = ("launches", "threads", "sectors", "atomics", "longest_thread", "busy_threads", "sorted")


def passes(workload):
    """Returns the calls that TensorFlow would make, by name."""
    inputs = make_inputs(workload)
    forward = calls.forward(case_of(workload, inputs))
    together = [name for name in forward.differentiable if name != "filters"]
    found = {"forward": forward, "backward": forward.gradient(inputs.upstream, together)}
    if "filters" in forward.differentiable:
        found["filters"] = forward.gradient(inputs.upstream, ["filters"])
    return found


def count(runner, call, kernels):
    runner.cuda(call, kernels)
    return runner.outcome.traffic


def _short(number):
    size, unit = next(x for x in ((1e6, "M"), (1e3, "k"), (1, "")) if number >= x[0] or x[0] == 1)
    return f"{number / size:.3g}{unit}"


def main(patterns):
    with Runner(builds.counting_runner()) as runner:
        print(f"| Workload | Pass | Kernels | {' | '.join(_COLUMNS)} |")
        print("| --- " * (3 + len(_COLUMNS)) + "|")
        for workload in COUNTED:
            if not any(fnmatch.fnmatch(workload.name, pattern) for pattern in patterns):
                continue
            for name, call in passes(workload).items():
                for kernels in KERNELS:
                    if kernels != "deterministic" or name == "backward":
                        traffic = count(runner, call, kernels)
                        cells = " | ".join(_short(getattr(traffic, x)) for x in _COLUMNS)
                        print(f"| {workload.name} | {name} | {kernels} | {cells} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["*"])
