"""The benchmarks' bookkeeping, and one short run."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from benchmarks.__main__ import main
from benchmarks.inputs import make_inputs
from benchmarks.measure import measure, resident_megabytes, time_ratio
from benchmarks.report import report, times_as_json
from benchmarks.results import Results
from benchmarks.runner import Settings
from benchmarks.workloads import WORKLOADS


def results(**libraries):
    """Takes each library's (forward time, step time or None, sampled value, caveat) on box_head."""
    made = Results()
    for library, (*times, value, caveat) in libraries.items():
        passes = {
            name: {"milliseconds": time, "megabytes": 1, "sample": value and [value] * 10}
            for name, time in zip(("forward", "step"), times, strict=True)
            if time
        }
        record = {"workload": "box_head", "version": "1", "caveat": caveat, "passes": passes}
        made.add(library, record)
    return made


def test_the_lead_is_over_the_fastest_peer_of_each_pass_and_never_the_floor():
    made = results(
        ours=(2, 5, 1, ""),
        torchvision=(90, 150, 1, ""),
        ncnn=(30, None, 1, ""),
        copy=(1, 2, None, ""),
    )
    text = report({"main": [WORKLOADS["box_head"]]}, made, Settings(0, "default", 2))
    assert "| 2.00 / 5.00 | 90.0 / 150 | 30.0 / - | 1.00 / 2.00 | 15.0x / 30.0x | 100.00% |" in text
    assert not made.faults()


def test_the_best_of_several_rounds_is_kept():
    made = results(ours=(2, 9, 1, ""))
    passes = {
        name: {"milliseconds": 3, "megabytes": 1, "sample": None} for name in ("forward", "step")
    }
    made.add("ours", {"workload": "box_head", "version": "1", "caveat": "", "passes": passes})
    times = json.loads(times_as_json(made, Settings(0, "default", 2)))
    assert times["box_head"] == {"ours": {"forward": 2, "step": 3}}


@pytest.mark.parametrize("value", [1.01, float("nan")])
def test_a_peer_that_differs_is_a_fault_unless_it_is_known_to(value):
    made = results(ours=(1, 1, 1, ""), mxnet=(1, 1, value, ""), ncnn=(1, 1, value, "rounds"))
    assert made.faults() == ["mxnet agrees with tf_roiops in only 0.0% of box_head"]


def test_the_peak_counts_memory_that_the_call_has_freed_again():
    peak = measure(lambda: np.ones(80_000_000, "uint8").sum(), None, 0, resident_megabytes())
    if peak.megabytes is None:
        pytest.skip("this system cannot reset a process's peak")
    assert 70 < peak.megabytes < 100


def test_a_ratio_is_the_call_over_its_base():
    assert time_ratio(lambda: time.sleep(0.01), lambda: None, 0) > 10


def test_clustered_boxes_cover_less_of_the_image():
    def coverage(name):
        covered = np.zeros((2, 800, 1344), bool)
        for image, x1, y1, x2, y2 in make_inputs(WORKLOADS[name]).others["boxes"].astype(int):
            covered[image, y1:y2, x1:x2] = True
        return covered.mean()

    assert coverage("box_head/clustered") < coverage("box_head") / 3


def test_peers_can_read_the_workloads_without_tensorflow():
    code = "import sys, benchmarks.worker; sys.exit('tensorflow' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)


@pytest.mark.extended
def test_a_short_run_prints_a_row_for_each_chosen_workload(capsys):
    arguments = "--suite main --workload rfcn* --library ours copy --seconds 0"
    assert main(arguments.split()) == 0
    times = capsys.readouterr().out.split("Time in milliseconds:\n\n")[1].split("\n\n")[0]
    header, _, *rows = (line.split(" | ") for line in times.splitlines())
    assert header[1:3] == ["tf_roiops", "Copy"]
    assert [row[0] for row in rows] == ["| `rfcn`", "| `rfcn_align`"]


@pytest.mark.parametrize(
    "arguments, complaint",
    [("--workload boxhead", "matches 'boxhead'"), ("--python missing/python", "cannot run")],
)
def test_a_mistyped_selection_stops_before_anything_runs(arguments, complaint):
    with pytest.raises(SystemExit, match=complaint):
        main(arguments.split())
