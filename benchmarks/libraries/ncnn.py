"""ncnn in float32, on nets of one layer. Forward only, and one box or image to a call."""

import tempfile
from typing import Any

import ncnn
import numpy as np

from benchmarks.inputs import Array, Inputs, channels_first, channels_last, outputs_first
from benchmarks.libraries import Calls, threads
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    options, others = workload.options, inputs.others
    images, size = channels_first(inputs.maps[0]), workload.output_shape[1]
    # ncnn knows a layer's settings by number.
    if workload.op == "roi_align":
        sampling = {3: options["sampling_ratio"], 4: int(options["aligned"]), 5: 1}
        settings = {0: size, 1: size, 2: options["spatial_scale"], **sampling}
        feeds = [[images[int(box[0])], box[1:].copy()] for box in others["boxes"]]
        return _calls(_net("ROIAlign", settings, 2, b""), feeds)
    if workload.op == "deform_conv2d" and workload.groups == workload.offset_groups == 1:
        filters = outputs_first(others["filters"])
        window = {1: 3, 3: options["strides"], 4: options["padding"]}
        settings = {0: len(filters), **window, 6: filters.size}
        moves = channels_first(others["offsets"]), channels_first(others["mask"])
        feeds = [list(feed) for feed in zip(images, *moves, strict=True)]
        return _calls(_net("DeformableConv2D", settings, 3, filters.tobytes()), feeds)
    return None


def _net(layer: str, settings: dict[int, Any], inputs: int, weights: bytes) -> Any:
    blobs = [f"in{index}" for index in range(inputs)]
    lines = ["7767517", f"{inputs + 1} {inputs + 1}", *(f"Input {b} 0 1 {b}" for b in blobs)]
    numbered = [f"{key}={value}" for key, value in settings.items()]
    lines.append(" ".join([layer, "layer", str(inputs), "1", *blobs, "out", *numbered]))
    net = ncnn.Net()
    net.opt.num_threads = threads()
    for option in ("use_vulkan_compute", "use_fp16_storage", "use_bf16_storage"):
        setattr(net.opt, option, False)
    net.load_param_mem("\n".join(lines) + "\n")
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(b"\0\0\0\0" + weights)  # That tag means float32.
        net.load_model(file.name)
    return net


def _calls(net: Any, feeds: list[list[Array]]) -> Calls:
    # A Mat only borrows its array, so each is kept beside it.
    pairs = [[(ncnn.Mat(array), array) for array in feed] for feed in feeds]

    def run(feed: list[tuple[Any, Array]]) -> Any:
        extractor = net.create_extractor()
        for index, (mat, _) in enumerate(feed):
            extractor.input(f"in{index}", mat)
        status, output = extractor.extract("out")
        if status:
            raise RuntimeError(f"ncnn returned {status}")
        return output

    return Calls(
        lambda: [run(feed) for feed in pairs],
        read=lambda mats: channels_last(np.stack([np.array(mat) for mat in mats])),
    )
