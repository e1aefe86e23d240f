"""Runs a pyramid in a library whose RoIAlign takes one map. Splitting and merging are not timed."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.inputs import Array, Inputs
from benchmarks.libraries import Calls
from benchmarks.workloads import Workload


def level_by_level(
    prepare: Callable[[Workload, Inputs], Calls | None], workload: Workload, inputs: Inputs
) -> Calls | None:
    boxes = inputs.others["boxes"]
    sides = np.sqrt(np.prod(boxes[:, 3:] - boxes[:, 1:3], axis=1))
    # A side of 224 belongs at scale 1 / 16.
    levels = np.floor(np.log2(sides / 224 * 16 * workload.scales[0]) + 1e-6)
    levels = np.clip(levels, 0, len(inputs.maps) - 1)
    parts: list[Calls] = []
    for level, (features, scale) in enumerate(zip(inputs.maps, workload.scales, strict=True)):
        options = {**workload.options, "spatial_scale": scale}
        del options["spatial_scales"]
        rows = levels == level
        calls = prepare(
            dataclasses.replace(workload, op="roi_align", options=options),
            Inputs([features], {"boxes": boxes[rows]}, inputs.upstream[rows]),
        )
        if calls is None:
            return None
        parts.append(calls)
    read, steps = parts[0].read, [part.step for part in parts if part.step]
    assert read is not None

    def merge(outputs: list[Any]) -> Array:
        merged = np.empty(workload.output_shape, "float32")
        for level, output in enumerate(outputs):
            merged[levels == level] = read(output)
        return merged

    return Calls(
        forward=lambda: [part.forward() for part in parts],
        step=(lambda: [step() for step in steps]) if steps else None,
        read=merge,
        read_gradient=lambda gradients: read(gradients[0]),
        caveat=parts[0].caveat,
    )
