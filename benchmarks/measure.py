"""Measures one call: its time, its peak memory, and a sample of its result."""

import ctypes
import dataclasses
import gc
import re
import statistics
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.inputs import Array

SAMPLE_SIZE = 20_000


@dataclasses.dataclass
class Measurement:
    milliseconds: float
    # None where the system does not tell.
    megabytes: float | None
    sample: list[float] | None
    # The time over that of the workload's base, where the two can take turns.
    over_base: float | None = None


def resident_megabytes() -> float:
    _release_free_memory()
    return _status("VmRSS")


def measure(
    call: Callable[[], Any], read: Callable[[Any], Array] | None, seconds: float, baseline: float
) -> Measurement:
    """The first call gives the sample, and the peak above `baseline` megabytes.

    It is never timed, because it may include tracing and compilation.
    """
    _release_free_memory()
    has_peak = _reset_peak()
    result = call()
    megabytes = max(_status("VmHWM") - baseline, 0) if has_peak else None
    sample = _sample(read(result)) if read else None
    del result
    times: list[float] = []
    spent = 0.0
    # Three calls at the least, but for those so slow that noise hardly matters.
    while not times or spent < seconds or (len(times) < 3 and spent < 3 * seconds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return Measurement(1000 * statistics.median(times), megabytes, sample)


def time_ratio(call: Callable[[], Any], base: Callable[[], Any], seconds: float) -> float:
    """The two take short turns, so that a machine whose speed drifts slows both alike."""
    ratios: list[float] = []
    deadline = time.perf_counter() + 2 * seconds
    while len(ratios) < 5 or time.perf_counter() < deadline:
        # The first call of a turn warms the caches.
        ours, theirs = (timeit.repeat(side, number=1, repeat=2)[1] for side in (call, base))
        ratios.append(ours / theirs)
    return statistics.median(ratios)


def _sample(array: Array) -> list[float]:
    places = np.random.RandomState(0).randint(array.size, size=SAMPLE_SIZE)
    return list(array[np.unravel_index(places, array.shape)].astype(float).tolist())


def _release_free_memory() -> None:
    """Otherwise a call could reuse what an earlier one freed, and seem to need nothing."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _reset_peak() -> bool:
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return False
    return True


def _status(field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0
