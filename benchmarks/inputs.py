"""The arrays of a workload: channels last, float32, and the same in every process."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.workloads import OVERLAP_OPS, Workload

Array = NDArray[Any]


@dataclasses.dataclass
class Inputs:
    maps: list[Array]
    # The other tensors of the op in tf_roiops, by name. Boxes have an index column.
    others: dict[str, Array]
    # The gradient of the output. Empty if the op has none.
    upstream: Array


def make_inputs(workload: Workload) -> Inputs:
    # NumPy promises this generator's numbers for every version, and peers have their own NumPy.
    random = np.random.RandomState(0)

    def normal(*shape: int) -> Array:
        # Repeating a prime number of values is many times quicker than drawing them all.
        return np.resize(random.standard_normal(262_147).astype("float32"), shape)

    no_gradient = np.zeros(0, "float32")
    if workload.op == "rotated_iou":
        first, second = (
            _rotated_boxes(workload, count, random) for count in (workload.shape[0], workload.boxes)
        )
        return Inputs([first], {"boxes2": second}, normal(*workload.output_shape))
    if workload.op == "linear_assignment":
        return Inputs([_costs(workload, random).astype("float32")], {}, no_gradient)
    if workload.op == "match_boxes":
        anchors, targets = (
            _corners(_rotated_boxes(workload, count, random))
            for count in (workload.shape[0], 2 * workload.boxes)
        )
        return Inputs([anchors], {"targets": targets.reshape(2, -1, 4)}, no_gradient)
    if workload.op in OVERLAP_OPS:
        boxes, scores = _candidates(workload, random)
        others = {"scores": scores.astype("float32")}
        if workload.classes and workload.op == "nms":
            others["classes"] = random.randint(workload.classes, size=scores.shape, dtype="int32")
        return Inputs([boxes], others, no_gradient)
    if workload.op == "paste_masks":
        count, image_size = workload.shape[0], workload.options["image_size"]
        on_image = dataclasses.replace(workload, shape=(1, *image_size, 1), boxes=count)
        masks = random.uniform(size=workload.shape).astype("float32")
        return Inputs([masks], {"boxes": _boxes(on_image, random)[:, 1:].copy()}, no_gradient)
    if workload.op == "deform_conv2d":
        *sites, outputs = workload.output_shape
        depth, taps = workload.shape[3] // workload.groups, 9 * workload.offset_groups
        others = {
            "offsets": normal(*sites, 2 * taps) * 2,
            "mask": random.uniform(size=(*sites, taps)).astype("float32"),
            "filters": normal(3, 3, depth, outputs) / (9 * depth) ** 0.5,
        }
    elif workload.op == "interpolate":
        others = {}
    elif workload.op == "correlation":
        others = {"features2": normal(*workload.shape)}
    elif workload.op == "grid_sample":
        others = {"grid": _grid(workload, random).astype("float32")}
    elif workload.op == "deform_attention":
        locations = _locations(workload, random).astype("float32")
        others = {"locations": locations, "weights": abs(normal(*locations.shape[:-1])) / 16}
    elif workload.op == "deform_aggregate":
        *sites, _ = workload.shape
        samples = workload.groups * workload.options["kernel_size"] ** 2
        others = {"offsets": normal(*sites, 2 * samples), "weights": normal(*sites, samples) / 3}
    else:
        others = {"boxes": _boxes(workload, random)}
        if workload.op == "deform_ps_roi_pool":
            others["offsets"] = normal(*workload.output_shape[:3], 2)
    maps = [normal(*shape) for shape in workload.map_shapes]
    if workload.dtype == "uint8":
        return Inputs([np.clip(128 + 40 * x, 0, 255).round() for x in maps], others, no_gradient)
    return Inputs(maps, others, normal(*workload.output_shape))


def _centres(sides: Sequence[int]) -> Array:
    """Returns each pixel's centre from 0 to 1, x first."""
    return np.flip((np.moveaxis(np.indices(sides), 0, -1) + 0.5) / sides, -1)


def _grid(workload: Workload, random: np.random.RandomState) -> Array:
    """Points anywhere, or a smooth motion of up to 2% of each side with a little noise."""
    batch, *sides, _ = workload.shape
    if workload.window:
        steps = (_centres([workload.window] * 2).reshape(-1, 2) - 0.5) * workload.window
        return np.asarray(random.uniform(-1, 1, (batch, 1, 1, 2)) + 2 * steps / sides[::-1])
    if workload.points:
        return random.uniform(-workload.spread, workload.spread, (batch, 1, workload.points, 2))
    centres = _centres(sides)
    waves = np.sin(centres @ random.uniform(-8, 8, (len(sides), len(sides))))
    noise = random.normal(0, 0.3, (batch, *centres.shape)) / sides[::-1]
    return np.asarray(workload.spread * (2 * (centres + 0.02 * waves + noise) - 1))


def _locations(workload: Workload, random: np.random.RandomState) -> Array:
    """An encoder's pixels look a few pixels around them, and a decoder's queries further."""
    shapes = np.array(workload.options["level_shapes"])
    if workload.points:
        centres, spread = random.uniform(size=(workload.points, 2)), np.array(0.08)
    else:
        centres = np.concatenate([_centres(shape).reshape(-1, 2) for shape in shapes])
        spread = 2.5 / shapes[:, None, ::-1]
    shape = workload.shape[0], len(centres), workload.shape[2], len(shapes), 4, 2
    return np.asarray(centres[:, None, None, None] + random.standard_normal(shape) * spread)


def _boxes(workload: Workload, random: np.random.RandomState) -> Array:
    """Draws boxes inside the image, with sides and proportions uniform in the logarithm."""
    batch, height, width, _ = workload.shape
    limit = np.array([width, height]) / workload.scales[0] - 1
    count = workload.boxes
    images = np.arange(count) * batch // count
    least, greatest = np.log(workload.sides)
    side = np.exp(random.uniform(least, greatest, (count, 1)))
    stretch = 2 ** (random.uniform(-0.5, 0.5, (count, 1)) * [1, -1])
    sizes = np.minimum(side * stretch, limit)
    corners = random.uniform(size=(count, 2)) * (limit - sizes)
    if workload.objects:
        # The first few boxes are the objects, and each box is a jittered copy of one.
        chosen = images * workload.objects + random.randint(workload.objects, size=count)
        sizes = sizes[chosen] * random.uniform(0.8, 1.25, (count, 2))
        jitter = sizes * random.uniform(-0.15, 0.15, (count, 2))
        corners = np.clip(corners[chosen] + jitter, 0, limit - sizes)
    if workload.op.endswith("rotated"):
        columns = [corners + sizes / 2, sizes, random.uniform(-np.pi / 2, np.pi / 2, count)]
    else:
        columns = [corners, corners + sizes]
    return np.column_stack([images, *columns]).astype("float32")


def _candidates(workload: Workload, random: np.random.RandomState) -> tuple[Array, Array]:
    """Returns boxes to suppress and their scores, no two of which are equal."""
    *leading, columns = workload.shape
    count = int(np.prod(leading))
    boxes = _rotated_boxes(workload, count, random)
    if columns == 4:
        boxes = _corners(boxes)
    scores = (1 + random.permutation(count)) / count
    if workload.op == "select_detections":
        # As from a trained detector, a box has one likely class, and few boxes score highly.
        best, scores = scores**4, random.uniform(0, 0.01, (count, workload.classes))
        if workload.candidates is not None:
            best *= best > (1 - workload.candidates / leading[-1]) ** 4
        scores[np.arange(count), random.randint(workload.classes, size=count)] = best
    return boxes.reshape(workload.shape), scores.reshape(*leading, *scores.shape[1:])


def _corners(boxes: Array) -> Array:
    centres, sides = boxes[..., :2], boxes[..., 2:4]
    return np.concatenate([centres - sides / 2, centres + sides / 2], -1)


def _costs(workload: Workload, random: np.random.RandomState) -> Array:
    """DETR's cost is 5 times the boxes' L1 distance, less twice their GIoU and the probability."""
    if workload.costs == "uniform":
        return random.uniform(size=workload.shape)
    if workload.costs in ("tied", "constant"):
        return random.randint(3 if workload.costs == "tied" else 1, size=workload.shape)
    problems, queries, targets = workload.shape
    found, wanted = (
        random.uniform([0.1, 0.1, 0.03, 0.03], [0.9, 0.9, 0.4, 0.4], (problems, count, 4))
        for count in (queries, targets)
    )
    probability = random.uniform(0, 0.02, workload.shape)
    if workload.costs == "early":  # Every query predicts a box of about the same size.
        found[..., 2:] = random.normal(0.2, 0.02, (problems, queries, 2))
    else:  # One query has found each target.
        finders = random.permutation(queries)[:targets]
        found[:, finders] = wanted * random.normal(1, 0.03, wanted.shape)
        probability[:, finders, np.arange(targets)] = 0.8
    first, second = found[:, :, None], wanted[:, None]
    low, high = (pick(_corners(first), _corners(second)) for pick in (np.minimum, np.maximum))
    shared = np.maximum(low[..., 2:] - high[..., :2], 0).prod(-1)
    union = first[..., 2:].prod(-1) + second[..., 2:].prod(-1) - shared
    giou = shared / union - 1 + union / (high[..., 2:] - low[..., :2]).prod(-1)
    return np.asarray(5 * abs(first - second).sum(-1) - 2 * giou - probability)


def _rotated_boxes(workload: Workload, count: int, random: np.random.RandomState) -> Array:
    least, most = np.log(workload.sides)
    sides = np.exp(random.uniform(least, most, (count, 2)))
    angles = random.uniform(-np.pi / 2, np.pi / 2, count)
    boxes = np.column_stack([random.uniform(0, workload.image_side, (count, 2)), sides, angles])
    if workload.objects:
        boxes = boxes[random.randint(workload.objects, size=count)]
        scales = np.column_stack([boxes[:, 2:4], boxes[:, 2:4], np.ones(count)])
        boxes += random.uniform(-0.15, 0.15, boxes.shape) * scales
    if workload.options.get("angle_unit") == "degrees":
        boxes[:, 4] = np.degrees(boxes[:, 4])
    return boxes.astype("float32")


def channels_first(array: Array) -> Array:
    return np.ascontiguousarray(np.moveaxis(array, -1, 1))


def channels_last(array: Array) -> Array:
    return np.moveaxis(array, 1, -1)


def outputs_first(filters: Array) -> Array:
    """Returns filters as every peer takes them: [outputs, inputs, height, width]."""
    return np.ascontiguousarray(np.transpose(filters, (3, 2, 0, 1)))


def padded_indices(kept: Any, size: int) -> Array:
    return np.pad(kept, (0, size - len(kept)), constant_values=-1)
