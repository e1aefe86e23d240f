"""OpenCV's `remap`, for one image of a few channels. Forward only."""

import cv2
import numpy as np

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls, threads
from benchmarks.workloads import Workload

cv2.setNumThreads(threads())


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    image = inputs.maps[0][0]
    if workload.op != "grid_sample" or workload.options or image.ndim != 3 or image.shape[2] > 4:
        return None
    places = (((inputs.others["grid"][0] + 1) * image.shape[1::-1] - 1) / 2).astype("float32")
    return Calls(
        lambda: cv2.remap(image, places, np.empty(0), cv2.INTER_LINEAR),
        read=lambda warped: warped[None],
        caveat="may round positions to a 32nd of a pixel",
    )
