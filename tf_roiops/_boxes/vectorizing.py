"""Many calls of a box op as one, with all their boxes in a flat list: see _core/vectorizing.py."""

import math
from typing import Any

from tf_roiops._core.shapes import each, listed, shape_of
from tf_roiops._core.stock import Array, Size
from tf_roiops._core.vectorizing import CannotVectorize, Loop

_PADDING, _BAD = -1, -2
_MAPS = ("features", "tangent")


def as_one_list(loop: Loop, columns: int = 4) -> Any:
    stock, boxes = loop.stock, loop.stacked("boxes")
    if shape_of(boxes).rank not in (3, 4) or (width := shape_of(boxes)[-1]) is None:
        raise CannotVectorize("the layout of the boxes is not known")
    leading = stock.sizes(boxes)[:-1]
    # Maps that are the same in every iteration are not repeated.
    own_maps = any(map(loop.varies, _MAPS))
    arrange = loop.joined if own_maps else loop.shared
    inputs = {name: arrange(name) for name in _MAPS if name in loop.names}
    first = listed(loop.stacked("features") if own_maps else inputs["features"])[0]
    images = stock.sizes(first, 4)[-4]
    image, count = (
        _image_of_each_box(loop, boxes, leading, images, columns),
        stock.cast(images, "int64"),
    )
    # An index that is out of range must not select another iteration's image.
    image = stock.where((image >= _PADDING) & (image < count), image, _BAD)
    if own_maps:
        iteration = stock.arange(loop.count, "int64")[(..., *[None] * (len(leading) - 1))]
        image = stock.where(image >= 0, image + iteration * count, image)

    def flat(array: Array) -> Array:
        return stock.reshape(array, [math.prod(leading), *stock.sizes(array)[len(leading) :]])

    def nested(array: Array) -> Array:
        return stock.reshape(array, [*leading, *stock.sizes(array, 4)[1:]])

    inputs |= {
        "boxes": flat(boxes[..., -columns:]),
        "box_indices": [flat(image)],
        "boxes_per_image": [],
    }
    for name in {"levels", "offsets", "grad"}.intersection(loop.names):
        inputs[name] = each(flat, loop.stacked(name))
    results = loop.run(inputs)
    if not loop.call.gradients:
        return nested(results)
    if "boxes" in results and width > columns:  # The index column gets zeros.
        results["boxes"] = stock.concat(
            [stock.zeros_like(results["boxes"][:, :1]), results["boxes"]], 1
        )
    return {
        name: loop.parted(result) if name == "features" else each(nested, result)
        for name, result in results.items()
    }


def _image_of_each_box(
    loop: Loop, boxes: Array, leading: list[Size], images: Size, columns: int
) -> Array:
    stock = loop.stock
    indices, counts = (
        [stock.cast(x, "int64") for x in loop.stacked(name)]
        for name in ("box_indices", "boxes_per_image")
    )
    if indices:
        return indices[0]
    total = stock.cast(leading[-1], "int64")
    row = stock.broadcast_to(stock.arange(leading[-1], "int64"), leading)
    if len(leading) == 3:
        image = stock.broadcast_to(stock.arange(images, "int64")[:, None], leading)
        if not counts:
            return image
        real = counts[0][..., None]
        is_sound = (real >= 0) & (real <= total)
        return stock.where(is_sound, stock.where(row < real, image, _PADDING), _BAD)
    if counts:
        fit = stock.all(counts[0] >= 0, 1) & stock.equal(stock.sum(counts[0], 1), total)
        is_past = row[..., None] >= stock.cumsum(counts[0], 1)[:, None]
        return stock.where(fit[:, None], stock.sum(stock.cast(is_past, "int64"), 2), _BAD)
    if boxes.shape[-1] == columns:
        return stock.where(stock.equal(images, 1), stock.zeros_like(row), _BAD)
    index = boxes[..., 0]
    is_near = abs(index) <= stock.cast(images, index.dtype.name) + 1
    return stock.cast(
        stock.where(stock.equal(index, stock.round(index)) & is_near, index, _BAD), "int64"
    )
