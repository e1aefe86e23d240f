"""One module for each library. Its `prepare(workload, inputs)` gives `Calls`, or None if it cannot.

Every library gets its inputs in its own layout before the clock starts.
"""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

from benchmarks.inputs import Array


@dataclasses.dataclass(frozen=True)
class Library:
    title: str
    # The modules that an interpreter must have. The first one's version is reported.
    needs: tuple[str, ...]
    suites: tuple[str, ...] = ("main", "convolutions")
    # A floor computes something else, to show what the hardware allows.
    floor: bool = False
    # TensorFlow allocates on its own threads, whose heaps glibc will not hand back on request. A
    # call could reuse them and seem to need nothing, so its peak is taken in a second process.
    keeps_heaps: bool = False


OURS = "ours"
_WITH_SAMPLING = ("main", "convolutions", "sampling", "warps", "resizing", "detections")
LIBRARIES = {
    OURS: Library(
        "tf_roiops",
        ("tf_roiops",),
        (
            *_WITH_SAMPLING,
            "variations",
            "scaling",
            "xla",
            "litert",
            "files",
            "correlation",
            "matching",
            "jax",
        ),
        keeps_heaps=True,
    ),
    "ours_on_jax": Library("tf_roiops under JAX", ("jax", "tf_roiops"), ("jax",)),
    "stock_jax": Library("JAX's own", ("jax", "optax"), ("jax",)),
    "crop_and_resize": Library("`crop_and_resize`", ("tensorflow",), keeps_heaps=True),
    "tf_image": Library(
        "`tf.image`", ("tensorflow",), ("resizing", "detections"), keeps_heaps=True
    ),
    "slices": Library("Slices under XLA", ("tensorflow",), ("correlation",), keeps_heaps=True),
    "torchvision": Library(
        "PyTorch",
        ("torchvision",),
        (*_WITH_SAMPLING, "variations", "correlation", "matching"),
    ),
    "scipy": Library("SciPy", ("scipy",), ("matching",)),
    "mxnet": Library("MXNet", ("mxnet",), ("main", "convolutions", "correlation")),
    "onnxruntime": Library("ONNX Runtime", ("onnxruntime", "onnx"), _WITH_SAMPLING),
    "openvino": Library("OpenVINO", ("openvino", "onnx"), _WITH_SAMPLING),
    "opencv": Library("OpenCV", ("cv2",), ("sampling", "warps", "resizing")),
    "ncnn": Library("ncnn", ("ncnn",)),
    "litert": Library("Our LiteRT file", ("ai_edge_litert", "tf_roiops"), ("litert", "files")),
    "litert_nms": Library(
        "LiteRT's own NMS", ("ai_edge_litert", "tensorflow"), ("files",), floor=True
    ),
    "onnx_file": Library("Our ONNX file", ("onnxruntime", "tf2onnx", "tf_roiops"), ("files",)),
    "onnx_nms": Library("ONNX's own NMS", ("onnxruntime", "onnx"), ("files",), floor=True),
    "copy": Library("Copy", ("numpy",), ("main", "convolutions", "resizing"), floor=True),
    "conv2d": Library(
        "`tf.nn.conv2d`", ("tensorflow",), ("main", "convolutions", "correlation"), floor=True
    ),
    "clear": Library("Clearing the result", ("numpy",), ("detections",), floor=True),
}


@dataclasses.dataclass
class Calls:
    forward: Callable[[], Any]
    # Forward and backward for every trainable input. Returns the gradient of the first map.
    step: Callable[[], Any] | None = None
    # Turns what those return into a channels-last array.
    read: Callable[[Any], Array] | None = None
    # The same for `step`, where it differs.
    read_gradient: Callable[[Any], Array] | None = None
    # Why the results are not expected to equal ours.
    caveat: str = ""


def threads() -> int:
    return len(os.sched_getaffinity(0))
