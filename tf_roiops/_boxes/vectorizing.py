"""Many calls of a box op as one, with all their boxes in a flat list: see _core/vectorizing.py."""

import math
from typing import Any

import tensorflow as tf

from tf_roiops._core.sizes import Size, sizes
from tf_roiops._core.vectorizing import CannotFold, Loop

_PADDING, _BAD = -1, -2
_MAPS = ("features", "tangent")


def fold(loop: Loop, columns: int = 4) -> Any:
    boxes = loop.stacked("boxes")
    if boxes.shape.rank not in (3, 4) or boxes.shape[-1] is None:
        raise CannotFold("the layout of the boxes is not known")
    *leading, _ = sizes(boxes, boxes.shape.rank)
    # Maps that are the same in every iteration are not repeated.
    own_maps = any(map(loop.varies, _MAPS))
    inputs = {
        name: loop.folded(name) if own_maps else loop.shared(name)
        for name in _MAPS
        if name in loop.items
    }
    first = tf.nest.flatten(loop.stacked("features") if own_maps else inputs["features"])[0]
    images = tf.cast(tf.shape(first)[-4], tf.int64)
    image = _image_of_each_box(loop, boxes, leading, images, columns)
    # An index that is out of range must not select another iteration's image.
    image = tf.where((image >= _PADDING) & (image < images), image, _BAD)
    if own_maps:
        iteration = tf.reshape(
            tf.range(tf.cast(loop.count, tf.int64)), [-1] + [1] * (len(leading) - 1)
        )
        image = tf.where(image >= 0, image + iteration * images, image)

    def flat(tensor: tf.Tensor) -> tf.Tensor:
        trailing = sizes(tensor, tensor.shape.rank)[len(leading) :]
        return tf.reshape(tensor, [math.prod(leading), *trailing])

    def nested(tensor: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tensor, [*leading, *sizes(tensor, tensor.shape.rank or 4)[1:]])

    inputs |= {
        "boxes": flat(boxes[..., -columns:]),
        "box_indices": [flat(image)],
        "boxes_per_image": [],
    }
    for name in loop.items.keys() & {"levels", "offsets", "grad"}:
        inputs[name] = tf.nest.map_structure(flat, loop.stacked(name))
    results = loop.run(inputs)
    if not loop.gradients:
        return nested(results)
    if "boxes" in results:  # The index column, if there was one, gets zeros.
        results["boxes"] = tf.pad(results["boxes"], [[0, 0], [boxes.shape[-1] - columns, 0]])
    return {
        name: loop.unfolded(result) if name == "features" else tf.nest.map_structure(nested, result)
        for name, result in results.items()
    }


def _image_of_each_box(
    loop: Loop, boxes: tf.Tensor, leading: list[Size], images: tf.Tensor, columns: int
) -> tf.Tensor:
    indices, counts = (
        [tf.cast(x, tf.int64) for x in loop.stacked(name)]
        for name in ("box_indices", "boxes_per_image")
    )
    if indices:
        return indices[0]
    total = tf.cast(leading[-1], tf.int64)
    row = tf.broadcast_to(tf.range(total), leading)
    if len(leading) == 3:
        image = tf.broadcast_to(tf.range(images)[:, None], leading)
        if not counts:
            return image
        real = counts[0][..., None]
        return tf.where((real >= 0) & (real <= total), tf.where(row < real, image, _PADDING), _BAD)
    if counts:
        fit = tf.reduce_all(counts[0] >= 0, 1) & tf.equal(tf.reduce_sum(counts[0], 1), total)
        image = tf.searchsorted(tf.cumsum(counts[0], 1), row, side="right", out_type=tf.int64)
        return tf.where(fit[:, None], image, _BAD)
    if boxes.shape[-1] == columns:
        return tf.where(tf.equal(images, 1), tf.zeros_like(row), _BAD)
    index = boxes[..., 0]
    whole = tf.equal(index, tf.floor(index)) & (tf.abs(index) <= tf.cast(images, index.dtype) + 1)
    return tf.cast(tf.where(whole, index, _BAD), tf.int64)
