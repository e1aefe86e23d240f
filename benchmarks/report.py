"""Writes results as Markdown."""

import json
import math
import platform
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.libraries import LIBRARIES, OURS
from benchmarks.measure import SAMPLE_SIZE, Measurement
from benchmarks.results import LEAST_AGREEMENT, PASSES, Results
from benchmarks.runner import ALLOCATORS, Settings
from benchmarks.workloads import OPS_WITHOUT_BINS, Workload

Quantity = Callable[[Measurement], float | None]
Column = Callable[[Workload], str]

_PEERS = [name for name, library in LIBRARIES.items() if name != OURS and not library.floor]
_TITLES = {"xla": "XLA", "litert": "LiteRT", "jax": "JAX"}
_FILES = {"ONNX": ("onnx_file", "onnx_nms"), "LiteRT": ("litert", "litert_nms")}
_LEGEND = (
    "Each cell is forward / forward and backward. A time is the median of the best round. The "
    "speed-up is the fastest other library's time over ours. "
    "A variation's time over its base's comes from calls made in turns, "
    "unless they differ in threads. Memory is the growth of the process's resident set at its "
    "peak, results included, but not buffers that a library fills before its first call. "
    f"Agreement is the share of {SAMPLE_SIZE:,} sampled outputs, and as many "
    "gradients of the features, that equal ours, for the library that agrees least."
)


def report(suites: dict[str, list[Workload]], results: Results, settings: Settings) -> str:
    blocks = [_conditions(results, settings), _LEGEND]
    for suite, workloads in suites.items():
        blocks += [
            f"## {_TITLES.get(suite, suite.capitalize())}",
            *_suite(suite, workloads, results),
        ]
    return "\n\n".join(blocks)


def times_as_json(results: Results, settings: Settings) -> str:
    """Gives milliseconds by workload, library and pass, with a line for each workload."""
    times: dict[str, dict[str, dict[str, float]]] = {}
    for (workload, library, name), measured in results.measurements.items():
        passes = times.setdefault(workload, {}).setdefault(library, {})
        passes[name] = float(f"{measured.milliseconds:.3g}")
    entries = {"conditions": _conditions(results, settings), **times}
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _suite(suite: str, workloads: list[Workload], results: Results) -> Iterator[str]:
    libraries = [name for name, library in LIBRARIES.items() if suite in library.suites]

    def per_library(quantity: Quantity) -> dict[str, Column]:
        def column(library: str) -> Column:
            return lambda w: _pair(_values(results, w, library, quantity))

        def versus_base(workload: Workload) -> str:
            if workload.base is None:
                return ""
            in_turns = _values(results, workload, OURS, lambda measured: measured.over_base)
            if quantity is _time and any(in_turns):
                return _pair(in_turns, "x")
            values = (_values(results, w, OURS, quantity) for w in (workload, workload.base))
            return _ratios(*values)

        # A floor reuses its buffers, or does another job, so its memory says nothing.
        shown = [name for name in libraries if quantity is _time or not LIBRARIES[name].floor]
        return {**{LIBRARIES[n].title: column(n) for n in shown}, "Ours over base": versus_base}

    def speed_up(workload: Workload) -> str:
        times = [_values(results, workload, peer, _time) for peer in _PEERS if peer in libraries]
        fastest = [min(filter(None, peers), default=None) for peers in zip(*times, strict=True)]
        return _ratios(fastest, _values(results, workload, OURS, _time)) if times else ""

    def over_own(file: str, own: str) -> Column:
        return lambda w: _ratios(*(_values(results, w, x, _time) for x in (file, own)))

    def agreement(workload: Workload) -> str:
        shares = results.agreement(workload.name)
        strict = [s for peer, s in shares.items() if (workload.name, peer) not in results.caveats]
        if not strict:
            return "not compared" if set(libraries) & set(_PEERS) else ""
        return f"{min(strict):.2%}" + (" **differs**" if min(strict) < LEAST_AGREEMENT else "")

    yield _table(workloads, {"Op": lambda w: f"`{w.op}`", "Features": _features, "Job": _job})
    yield "Time in milliseconds:"
    ratios: dict[str, Column] = {"Speed-up": speed_up}
    if suite == "files":
        ratios = {f"{x} over its own": over_own(*pair) for x, pair in _FILES.items()}
    elif suite == "jax":
        ratios = {"JAX over TensorFlow": over_own("ours_on_jax", OURS)}
        ratios["Speed-up under JAX"] = over_own("stock_jax", "ours_on_jax")
    yield _table(workloads, {**per_library(_time), **ratios, "Agreement": agreement})
    yield "Peak memory in megabytes:"
    yield _table(workloads, per_library(lambda measurement: measurement.megabytes))
    notes = [
        f"- On `{w.name}`, {LIBRARIES[peer].title} {results.caveats[w.name, peer]}. It is timed "
        f"all the same, and agrees in {share:.1%}."
        for w in workloads
        for peer, share in results.agreement(w.name).items()
        if peer in libraries and (w.name, peer) in results.caveats
    ]
    if notes:
        yield "\n".join(notes)


def _conditions(results: Results, settings: Settings) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    pages = ALLOCATORS[settings.allocator][0]
    versions = {LIBRARIES[name].needs[0]: version for name, version in results.versions.items()}
    return (
        f"{model[1] if model else platform.machine()}, {settings.threads} thread(s), {pages}. "
        f"Versions: {', '.join(f'{name} {version}' for name, version in versions.items())}."
    )


def _features(workload: Workload) -> str:
    coarser = len(workload.scales) - 1
    return " x ".join(map(str, workload.shape)) + (f" and {coarser} coarser" if coarser else "")


def _job(workload: Workload) -> str:
    if workload.op in OPS_WITHOUT_BINS:
        return f"`{workload.op}` to {' x '.join(map(str, workload.output_shape))}"
    _, size, _, outputs = workload.output_shape
    options = workload.options
    if workload.op == "deform_conv2d":
        return f"3 x 3 to {outputs}, stride {options['strides']}, groups {workload.groups}"
    if workload.op == "correlation":
        rows, columns = map(len, workload.shifts)
        return f"{rows} x {columns} displacements, groups {options.get('groups', 1)}"
    ratio = options.get("sampling_ratio")
    samples = "" if ratio is None else f", {f'{ratio} x {ratio}' if ratio else 'adaptive'} samples"
    boxes = "1 box" if workload.boxes == 1 else f"{workload.boxes} boxes"
    return f"{boxes}, {size} x {size} bins{samples}"


def _time(measurement: Measurement) -> float:
    return measurement.milliseconds


def _values(
    results: Results, workload: Workload, library: str, quantity: Quantity
) -> list[float | None]:
    found = (results.get(workload.name, library, name) for name in PASSES)
    return [quantity(measurement) if measurement else None for measurement in found]


def _ratios(above: list[float | None], below: list[float | None]) -> str:
    return _pair([a / b if a and b else None for a, b in zip(above, below, strict=True)], "x")


def _pair(values: list[float | None], unit: str = "") -> str:
    if all(value is None for value in values):
        return ""
    return " / ".join("-" if value is None else _number(value) + unit for value in values)


def _number(value: float) -> str:
    """Gives three significant digits, but never an exponent or more than two decimals."""
    return f"{value:.{max(0, 2 - int(math.log10(max(value, 1))))}f}"


def _table(workloads: list[Workload], columns: dict[str, Column]) -> str:
    cells = {"Workload": [f"`{workload.name}`" for workload in workloads]}
    cells |= {title: [column(w) for w in workloads] for title, column in columns.items()}
    cells = {title: column for title, column in cells.items() if any(column)}
    rows = [list(cells), ["---"] * len(cells), *zip(*cells.values(), strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
