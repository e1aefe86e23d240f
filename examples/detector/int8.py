"""The second stage as an int8 LiteRT file, with the first stage left in TensorFlow."""

import functools
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

import tf_roiops

from .model import Detector
from .serve import detect
from .voc import Photo

# Calibration holds every tensor of the head at once, so it sees a corner of each photograph.
SIDE = 512


def with_int8_head(
    model: Detector, photos: list[Photo], path: Path
) -> Callable[[tf.Tensor], dict[str, tf.Tensor]]:
    """Writes the file, and returns a detector that runs it."""
    from ai_edge_litert.interpreter import Interpreter

    seen = []

    def record(inputs: list[tf.Tensor]) -> tf.Tensor:
        seen.append(inputs)
        return model.head(inputs)

    for photo in photos[:16]:
        corner = photo.image.crop((0, 0, *(min(side, SIDE) for side in photo.image.size)))
        detect(functools.partial(model.detect, head=record), corner)
    tf_roiops.export_litert(model.head, path, representative_dataset=seen)
    run = Interpreter(str(path)).get_signature_runner()

    def head(inputs: list[tf.Tensor]) -> tf.Tensor:
        named = zip(model.head.inputs, inputs, strict=True)
        return tf.constant(run(**{x.name: value.numpy() for x, value in named})["output_0"])

    return functools.partial(model.detect, head=head)
