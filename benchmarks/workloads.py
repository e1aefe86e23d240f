"""What is timed. Peers' interpreters import this too, so it needs nothing but Python."""

import dataclasses
from dataclasses import replace
from typing import Any

SAMPLING_OPS = ("grid_sample", "deform_attention", "deform_aggregate")
OVERLAP_OPS = ("rotated_iou", "rotated_nms", "nms", "select_detections")
MATCHING_OPS = ("linear_assignment", "match_boxes")
OPS_WITHOUT_BINS = (*SAMPLING_OPS, *OVERLAP_OPS, *MATCHING_OPS, "paste_masks", "interpolate")


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    op: str
    # Of the op's first input, with the channels last. A pyramid starts with this map.
    shape: tuple[int, ...]
    # The keyword arguments of the op in tf_roiops.
    options: dict[str, Any]
    boxes: int = 0
    # The least and greatest side of a box, in image pixels.
    sides: tuple[int, int] = (56, 224)
    # If not 0, the boxes crowd on this many objects in each image, as a detector's proposals do.
    objects: int = 0
    # The side of the square image that the overlap ops' boxes lie on.
    image_side: int = 1024
    classes: int = 0
    # If given, only this many of each image's scores pass the default threshold.
    candidates: int | None = None
    # A convolution is 3 x 3 and modulated, with as many outputs as inputs unless this is set.
    outputs: int = 0
    groups: int = 1
    offset_groups: int = 1
    # If not 0, an image has this many points or queries, anywhere. Otherwise each pixel has one.
    points: int = 0
    # How far the points spread, as a multiple of the map's side.
    spread: float = 1
    # If not 0, the points are a square of this many pixels on a side, as RAFT looks them up.
    window: int = 0
    # An assignment's costs: DETR's "early" or "late" in training, "uniform", "tied" or "constant".
    costs: str = ""
    dtype: str = "float32"
    channels_first: bool = False
    eager: bool = False
    xla: bool = False
    portable: bool = False
    # If not 0, the process is held to this many processors.
    threads: int = 0
    # The workload that this one is a variation of.
    base: "Workload | None" = None

    def vary(self, change: str, **fields: Any) -> "Workload":
        return replace(self, name=f"{self.name}/{change}", base=self, **fields)

    @property
    def scales(self) -> list[float]:
        """One for each map."""
        return list(self.options.get("spatial_scales", [self.options.get("spatial_scale", 1)]))

    @property
    def map_name(self) -> str:
        names = dict.fromkeys(OVERLAP_OPS, "boxes") | {"rotated_iou": "boxes1"}
        names |= {"deform_attention": "values", "correlation": "features1", "paste_masks": "masks"}
        names |= {"linear_assignment": "costs", "match_boxes": "anchors"}
        return names.get(self.op, "features")

    @property
    def shifts(self) -> list[range]:
        """A correlation's displacements along y and x, in pixels."""
        radius, step = self.options["radius"], self.options.get("dilation", 1)
        sides = [(radius, radius)] * 2 if isinstance(radius, int) else radius
        return [range(-before * step, after * step + 1, step) for before, after in sides]

    @property
    def map_shapes(self) -> list[tuple[int, ...]]:
        if self.op in OPS_WITHOUT_BINS:
            return [self.shape]
        batch, height, width, channels = self.shape
        steps = [round(self.scales[0] / scale) for scale in self.scales]
        return [(batch, height // step, width // step, channels) for step in steps]

    @property
    def output_shape(self) -> tuple[int, ...]:
        if self.op == "rotated_iou":
            return self.shape[0], self.boxes
        if self.op in MATCHING_OPS:
            return self.shape[:-1] if self.costs else (2, self.shape[0])
        if self.op.endswith("nms"):
            return (self.options["max_output_size"],)
        if self.op == "select_detections":
            return self.shape[0], self.options["max_detections"]
        if self.op == "paste_masks":
            return self.shape[0], *self.options["image_size"]
        if self.op == "interpolate":
            return self.shape[0], *self.options["size"], self.shape[-1]
        if self.op == "deform_attention":
            return self.shape[0], self.points or self.shape[1], self.shape[2] * self.shape[3]
        if self.op in SAMPLING_OPS:
            return (self.shape[0], 1, self.points, self.shape[-1]) if self.points else self.shape
        batch, height, width, channels = self.shape
        if self.op == "correlation":
            rows, columns = map(len, self.shifts)
            return batch, height, width, self.options.get("groups", 1) * rows * columns
        if self.op == "deform_conv2d":
            stride = self.options["strides"]
            return batch, -(-height // stride), -(-width // stride), self.outputs or channels
        size = self.options["output_size"]
        return self.boxes, size, size, channels // size**2 if "ps_" in self.op else channels


def _bins(size: int, stride: int, **options: Any) -> dict[str, Any]:
    return {"output_size": size, "spatial_scale": 1 / stride, **options}


def _convolution(
    name: str, height: int, width: int, channels: int, stride: int = 1, **fields: Any
) -> Workload:
    options = {"strides": stride, "padding": 1}
    return Workload(name, "deform_conv2d", (1, height, width, channels), options, **fields)


# Mask R-CNN's heads on images of 800 x 1344.
_BOX_HEAD = Workload(
    "box_head", "roi_align", (2, 100, 168, 256), _bins(7, 8, sampling_ratio=2, aligned=True), 1024
)
_MASK_HEAD = replace(
    _BOX_HEAD, name="mask_head", options=_bins(14, 8, sampling_ratio=0, aligned=True), boxes=256
)
_C4_HEAD = Workload(
    "c4_head",
    "roi_align",
    (1, 50, 84, 1024),
    _bins(14, 16, sampling_ratio=0, aligned=True),
    boxes=128,
    sides=(32, 600),
)
_FPN = Workload(
    "fpn",
    "multilevel_roi_align",
    (1, 200, 336, 256),
    {
        "output_size": 7,
        "spatial_scales": [1 / 4, 1 / 8, 1 / 16, 1 / 32],
        "sampling_ratio": 2,
        "aligned": False,
    },
    boxes=1000,
    sides=(32, 600),
)
# Fast R-CNN and R-FCN, with 21 classes, on an image of about 600 x 1000.
_FAST_RCNN = Workload("fast_rcnn", "roi_pool", (1, 38, 63, 512), _bins(7, 16), 300, (32, 500))
_RFCN = replace(_FAST_RCNN, name="rfcn", op="ps_roi_pool", shape=(1, 38, 63, 21 * 49))
# Two stages of a ResNet-50 on an image of 800 x 1344.
_DCN_C3 = _convolution("dcn_c3", 100, 168, 128)
_DCN_C4 = _convolution("dcn_c4", 50, 84, 256)
# Small enough to leave room for ten times as much.
_SMALL_HEAD = replace(_BOX_HEAD, name="small_head", shape=(1, 100, 168, 64), boxes=512)
_SMALL_DCN = _convolution("small_dcn", 50, 84, 64, outputs=64)
_WARP = Workload("warp_image", "grid_sample", (1, 720, 1280, 3), {})
# Anchors against true boxes, and a detector's proposals, on an image of 1024 x 1024.
_IOU = Workload(
    "rotated_iou", "rotated_iou", (20_000, 5), {"angle_unit": "degrees"}, 100, (16, 128)
)
_NMS = Workload(
    "rotated_nms", "rotated_nms", (5000, 5), {"max_output_size": 5000}, sides=(16, 128), objects=200
)
_UPRIGHT_NMS = replace(
    _NMS, name="nms", op="nms", shape=(8000, 4), options={"max_output_size": 8000}
)
# YOLO's output for 8 images of 640 x 640.
_SELECT = Workload(
    "select_detections",
    "select_detections",
    (8, 8400, 4),
    {"max_detections": 100},
    sides=(16, 128),
    objects=200,
    image_side=640,
    classes=80,
)
_HEAD = replace(_SELECT, name="head", shape=(1, 8400, 4), candidates=1000)
# A first stage's proposals, of which each pyramid level is a class.
_RPN = replace(_UPRIGHT_NMS, name="rpn", shape=(5000, 4), classes=5)
_RPN = replace(_RPN, options={"max_output_size": 1000, "iou_threshold": 0.7})
_ROTATED_FPN = replace(_FPN, name="rotated_fpn", op="multilevel_roi_align_rotated")
_ROTATED_ONE_MAP = replace(
    _FPN,
    name="rotated_one_map",
    op="roi_align_rotated",
    options=_bins(7, 4, sampling_ratio=2, aligned=False),
)
# Faces or people, cut out of a 4K frame for a second network.
_FRAME_CROPS = Workload(
    "frame_crops",
    "roi_align",
    (1, 2160, 3840, 3),
    _bins(224, 1, sampling_ratio=1, aligned=True),
    3,
    (200, 600),
)
_FEW_BOXES = replace(_BOX_HEAD, name="3_boxes", boxes=3)


def _mosaic(name: str, op: str, columns: int) -> list[Workload]:
    """Small objects seen from the air, most of which are kept, and then ten times the area."""
    small = Workload(
        name, op, (20_000, columns), {"max_output_size": 20_000}, sides=(8, 40), image_side=4000
    )
    more = {"shape": (200_000, columns), "options": {"max_output_size": 200_000}}
    return [small, small.vary("10x_boxes", **more, image_side=12_650)]


def _attention(name: str, batch: int, shapes: list[tuple[int, int]], queries: int) -> Workload:
    shape = batch, sum(height * width for height, width in shapes), 8, 32
    return Workload(name, "deform_attention", shape, {"level_shapes": shapes}, points=queries)


def _assignment(costs: str, *shape: int) -> Workload:
    name = f"assign_{'x'.join(map(str, shape))}_{costs}"
    return Workload(name, "linear_assignment", shape, {}, costs=costs)


def _resize(name: str, shape: tuple[int, ...], size: tuple[int, ...], **options: Any) -> Workload:
    return Workload(name, "interpolate", shape, {"size": size, "mode": "bilinear", **options})


_DOWN_FRAME = _resize("down_frame", (2, 1080, 1920, 3), (384, 640), antialias=True)


def _by_threads(workload: Workload) -> list[Workload]:
    one = replace(workload, name=f"{workload.name}/1_thread", threads=1)
    return [one, replace(workload, name=f"{workload.name}/2_threads", threads=2, base=one)]


SUITES = {
    "main": [
        _BOX_HEAD,
        _MASK_HEAD,
        _C4_HEAD,
        _FPN,
        replace(_BOX_HEAD, name="rotated_head", op="roi_align_rotated"),
        _FAST_RCNN,
        _RFCN,
        replace(
            _RFCN, name="rfcn_align", op="ps_roi_align", options=_bins(7, 16, sampling_ratio=2)
        ),
        replace(
            _RFCN,
            name="deform_rfcn",
            op="deform_ps_roi_pool",
            options=_bins(7, 16, sampling_ratio=4, offset_scale=0.1),
        ),
        _DCN_C3,
        _DCN_C4,
    ],
    "convolutions": [
        _convolution("dcn_c5", 25, 42, 512),
        _convolution("dcn_stride_2", 100, 168, 128, stride=2),
        _convolution("dcn_32_groups", 50, 84, 256, groups=32),
        _convolution("dcn_depthwise", 50, 84, 256, groups=256),
        _convolution("dcn_thin", 120, 160, 16, outputs=32),
        _convolution("dcn_video", 96, 96, 128, outputs=64, offset_groups=16),
        _convolution("dcn_odd_channels", 50, 84, 99, outputs=75),
    ],
    "sampling": [
        _WARP,
        Workload("warp_features", "grid_sample", (2, 128, 192, 128), {}),
        Workload("warp_volume", "grid_sample", (1, 96, 112, 96, 3), {}),
        Workload("points", "grid_sample", (2, 100, 168, 256), {}, points=12544),
        _attention("detr_encoder", 1, [(100, 168), (50, 84), (25, 42), (13, 21)], 0),
        _attention("detr_decoder", 4, [(80, 80), (40, 40), (20, 20)], 300),
        Workload("dcn_v4", "deform_aggregate", (8, 56, 56, 128), {"kernel_size": 3}, groups=8),
    ],
    "warps": [
        replace(_WARP, name="warp_gray", shape=(1, 720, 1280, 1)),
        replace(_WARP, name="warp_flow", shape=(2, 436, 1024, 2)),
        replace(_WARP, name="small_maps", shape=(512, 32, 100, 1)),
        replace(_WARP, name="window_lookup", shape=(7040, 27, 64, 1), points=81, window=9),
        *(
            replace(_WARP, name=f"warp_{n}_channels", shape=(1, 360, 640, n))
            for n in (*range(1, 9), 17)
        ),
        *(replace(_WARP, name=f"warp_{x}", options={"mode": x}) for x in ("nearest", "bicubic")),
        *(
            replace(_WARP, name=f"warp_{x}", options={"padding_mode": x})
            for x in ("border", "reflection")
        ),
        replace(_WARP, name="warp_scattered", points=720 * 1280),
        replace(_WARP, name="warp_gray_scattered", shape=(1, 720, 1280, 1), points=720 * 1280),
        replace(_WARP, name="warp_off_map", points=720 * 1280, spread=4),
        replace(_WARP, name="warp_placed", spread=4),
    ],
    "resizing": [
        _resize("up_logits", (2, 128, 128, 19), (512, 512)),
        _resize("up_features", (4, 64, 64, 256), (128, 128), align_corners=True),
        _resize("up_pyramid", (1, 100, 168, 256), (200, 336), mode="nearest"),
        _resize("up_masks", (20, 200, 200, 1), (800, 800)),
        _resize("up_flow", (8, 55, 128, 2), (440, 1024), align_corners=True),
        _resize("up_frame", (2, 540, 960, 3), (1080, 1920), mode="bicubic"),
        _resize("up_volume", (1, 32, 48, 48, 16), (64, 96, 96)),
        _resize("embedding", (1, 37, 37, 768), (64, 86), mode="bicubic"),
        _resize("down_plain", (4, 720, 1280, 3), (450, 800)),
        _DOWN_FRAME,
        replace(_DOWN_FRAME, name="down_bytes", shape=(1, 1080, 1920, 3), dtype="uint8"),
    ],
    "detections": [
        _IOU,
        _NMS,
        _UPRIGHT_NMS,
        _SELECT,
        _SELECT.vary("xla", xla=True),
        Workload(
            "paste_masks",
            "paste_masks",
            (100, 28, 28),
            {"image_size": (800, 1216)},
            sides=(32, 400),
        ),
    ],
    # DETR's 6 decoder layers for 8 images, DINO's for 2, and a first stage's anchors on 2 images.
    "matching": [
        *(
            _assignment(stage, *shape)
            for shape in ((48, 300, 50), (12, 900, 300), (48, 300, 7))
            for stage in ("early", "late")
        ),
        *(_assignment(costs, 1, 1000, 1000) for costs in ("uniform", "tied", "constant")),
        _assignment("constant", 1, 1, 1),
        Workload(
            "match_boxes",
            "match_boxes",
            (200_000, 4),
            {"positive_iou": 0.7, "negative_iou": 0.3, "best_anchors": True},
            boxes=100,
            sides=(32, 512),
        ),
    ],
    # A level of PWC-Net, FlowNetC's one cost volume, and GwcNet's for a quarter of a KITTI pair.
    "correlation": [
        Workload("pwc_net", "correlation", (2, 96, 128, 64), {"radius": 4}),
        Workload("flownet", "correlation", (1, 48, 64, 256), {"radius": 10, "dilation": 2}),
        Workload(
            "stereo", "correlation", (1, 96, 312, 320), {"radius": ((0, 0), (47, 0)), "groups": 40}
        ),
    ],
    "variations": [
        _BOX_HEAD,
        _BOX_HEAD.vary("clustered", objects=3),
        _BOX_HEAD.vary("1_box", boxes=1),
        _BOX_HEAD.vary("1_box_eager", boxes=1, eager=True),
        _BOX_HEAD.vary("10_boxes", boxes=10),
        _BOX_HEAD.vary("10_boxes_eager", boxes=10, eager=True),
        _BOX_HEAD.vary("3_channels", shape=(2, 100, 168, 3)),
        _BOX_HEAD.vary("100_channels", shape=(2, 100, 168, 100)),
        _BOX_HEAD.vary("float16", dtype="float16"),
        _BOX_HEAD.vary("bfloat16", dtype="bfloat16"),
        _BOX_HEAD.vary("batch_16", shape=(16, 100, 168, 256)),
        _BOX_HEAD.vary("max", options={**_BOX_HEAD.options, "mode": "max"}),
        _BOX_HEAD.vary("box_gradients", options={**_BOX_HEAD.options, "box_gradients": True}),
        _BOX_HEAD.vary("channels_first", channels_first=True),
        _BOX_HEAD.vary("portable", portable=True),
        _DCN_C3,
        _DCN_C3.vary("bfloat16", dtype="bfloat16"),
        _DCN_C3.vary("channels_first", channels_first=True),
        _FPN,
        _FPN.vary("channels_first", channels_first=True),
        _FEW_BOXES,
        _FEW_BOXES.vary("channels_first", channels_first=True),
        _FRAME_CROPS,
        _FRAME_CROPS.vary("uint8", dtype="uint8"),
    ],
    "scaling": [
        _SMALL_HEAD,
        _SMALL_HEAD.vary("10x_boxes", boxes=5120),
        _SMALL_HEAD.vary("10x_pixels", shape=(1, 316, 532, 64)),
        _SMALL_HEAD.vary("10x_channels", shape=(1, 100, 168, 640)),
        _SMALL_DCN,
        _SMALL_DCN.vary("10x_pixels", shape=(1, 158, 266, 64)),
        _SMALL_DCN.vary("10x_channels", shape=(1, 50, 84, 640)),
        _IOU,
        _IOU.vary("10x_boxes", shape=(200_000, 5)),
        *_mosaic("mosaic", "nms", 4),
        *_mosaic("rotated_mosaic", "rotated_nms", 5),
        # The same boxes on the pyramid's finest map, and then on all four.
        _ROTATED_ONE_MAP,
        replace(_ROTATED_FPN, name="rotated_one_map/pyramid", base=_ROTATED_ONE_MAP),
        *_by_threads(_BOX_HEAD),
        *_by_threads(_FAST_RCNN),
        *_by_threads(_RFCN),
        *_by_threads(_DCN_C4),
    ],
    "files": [
        _HEAD,
        replace(_HEAD, name="head_100_candidates", candidates=100),
        replace(_HEAD, name="head_no_candidates", candidates=0),
        _RPN,
    ],
    "xla": [
        variant
        for workload in (_BOX_HEAD, _FPN, _RFCN, _DCN_C4)
        for variant in (workload, workload.vary("xla", xla=True))
    ],
}
WORKLOADS = {workload.name: workload for suite in SUITES.values() for workload in suite}
SUITES["litert"] = [
    *(WORKLOADS[name] for name in ("box_head", "fpn", "dcn_c4")),
    *(workload for workload in SUITES["sampling"] if workload.name != "warp_volume"),
]
SUITES["jax"] = [
    WORKLOADS[name]
    for names in (
        "box_head fpn dcn_c4 detr_decoder pwc_net nms select_detections warp_image warp_features",
        "up_logits down_frame assign_48x300x50_early",
    )
    for name in names.split()
]
SUITES["files"] += [WORKLOADS[name] for name in ("up_logits", "embedding", "down_frame")]
