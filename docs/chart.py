"""Draws images/speed.svg from times.json, which `python -m benchmarks --json` writes.

Run it from the repository's root, as `python -m docs.chart`. It needs the `docs` extra.
"""

import json
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.libraries import LIBRARIES, OURS

FOLDER = Path(__file__).parent
WORKLOADS = {
    "box_head": "RoIAlign",
    "fpn": "RoIAlign on a pyramid",
    "fast_rcnn": "RoI pooling",
    "rfcn": "Position-sensitive pooling",
    "dcn_c4": "Deformable convolution",
    "detr_encoder": "Deformable attention",
    "warp_features": "Warping features",
    "warp_image": "Warping an RGB image",
    "pwc_net": "Correlation",
    "nms": "NMS",
    "select_detections": "Final detections",
    "rotated_nms": "Rotated NMS",
    "paste_masks": "Pasting masks",
}
PASSES = {"forward": ("Inference", "#1f6fb2", -0.2), "step": ("With gradients", "#e08a1e", 0.2)}


def speed_up(times: dict[str, dict[str, float]], name: str) -> tuple[float, str] | None:
    """Returns how many times faster a pass is than in the fastest other library, and its title."""
    others = [
        (passes[name], LIBRARIES[library].title.strip("`"))
        for library, passes in times.items()
        if library not in (OURS, "litert", "onnx_file")
        and not LIBRARIES[library].floor
        and name in passes
    ]
    return (min(others)[0] / times[OURS][name], min(others)[1]) if others else None


def main() -> None:
    times = json.loads((FOLDER / "times.json").read_text())
    figure = Figure(figsize=(8, 6), layout="constrained")
    axes = figure.subplots()
    for name, (label, colour, shift) in PASSES.items():
        found = {row: x for row, w in enumerate(WORKLOADS) if (x := speed_up(times[w], name))}
        rows, ratios = [row + shift for row in found], [ratio for ratio, _ in found.values()]
        bars = axes.barh(rows, [ratio - 1 for ratio in ratios], 0.38, 1, color=colour, label=label)
        axes.bar_label(bars, [f"{x:.1f}, {who}" for x, who in found.values()], padding=3, size=8)
    axes.set_yticks(range(len(WORKLOADS)), list(WORKLOADS.values()))
    axes.set(xscale="log", xlim=(0.8, 250), ylim=(len(WORKLOADS) - 0.4, -0.6))
    axes.set_xticks([1, 2, 5, 10, 20, 50, 100], ["1", "2", "5", "10", "20", "50", "100"])
    axes.set_xlabel("Times faster than the fastest other library, on two CPU cores")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(FOLDER / "images" / "speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
