"""OpenCV's `remap` and `resize`, with a call for each image of a few channels. Forward only."""

import cv2
import numpy as np

from benchmarks.inputs import Array, Inputs
from benchmarks.libraries import Calls, threads
from benchmarks.workloads import Workload

cv2.setNumThreads(threads())


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    images = inputs.maps[0]
    if workload.op == "interpolate":
        return _resizing(workload, images)
    if workload.op != "grid_sample" or workload.options or images.ndim != 4 or images.shape[3] > 4:
        return None
    places = (((inputs.others["grid"] + 1) * images.shape[2:0:-1] - 1) / 2).astype("float32")
    if workload.points > 32_767:  # OpenCV takes no longer rows.
        places = places.reshape(*images.shape[:3], 2)
    across, down = (np.ascontiguousarray(places[..., axis]) for axis in range(2))
    jobs = list(zip(images, across, down, strict=True))
    rounds = images.shape[3] == 2 or cv2.getVersionMajor() < 5
    return Calls(
        lambda: [cv2.remap(image, x, y, cv2.INTER_LINEAR) for image, x, y in jobs],
        read=lambda warped: np.reshape(warped, workload.output_shape),
        caveat="rounds positions to a 32nd of a pixel" if rounds else "",
    )


def _resizing(workload: Workload, images: Array) -> Calls | None:
    options = workload.options
    if "antialias" in options or images.ndim != 4 or images.shape[3] > 128:
        return None
    rules = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}
    size, rule = options["size"][::-1], rules[options["mode"]]
    return Calls(
        lambda: [cv2.resize(image, size, interpolation=rule) for image in images],
        read=lambda resized: np.reshape(resized, workload.output_shape),
        caveat="has no align_corners" if "align_corners" in options else "",
    )
