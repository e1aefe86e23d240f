"""Prints the errors of sound and of ruined LiteRT files, from which the check's limit is chosen.

Needs the `detector` and `demo` extras, and downloads a pretrained ResNet-18.
"""

import functools
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flow
import keras
import numpy as np
import skimage
import tensorflow as tf
from detector import backbone, downloads

import tf_roiops

_PHOTOGRAPHS = ("astronaut", "coffee", "chelsea", "rocket")
_FLOW_STEPS = 300


def _crops(side: int) -> list[tf.Tensor]:
    """Returns 16 squares, with values from 0 to 1."""
    pictures = [getattr(skimage.data, name)() / 255 for name in _PHOTOGRAPHS]
    return [
        tf.cast(tf.image.random_crop(x, [side, side, 3]), tf.float32)[None] for x in pictures * 4
    ]


def _features() -> tuple[keras.Model, list[Any]]:
    images = keras.Input((224, 224, 3), 1)
    stages = backbone.resnet_stages(images, downloads.resnet18())
    return keras.Model(images, stages[-1]), [(x - 0.45) / 0.226 for x in _crops(224)]


def _keypoints() -> tuple[Any, list[Any]]:
    """Describes the 100 strongest places of those features."""
    network, samples = _features()

    def describe(images: tf.Tensor) -> tf.Tensor:
        table = tf.reshape(network(images), [-1, 256])
        best = tf.math.top_k(tf.reduce_sum(table, 1), 100).indices
        return tf.math.l2_normalize(tf.gather(table, best), 1)

    return tf.function(describe, input_signature=[tf.TensorSpec(samples[0].shape)]), samples


def _flow() -> tuple[keras.Model, list[Any]]:
    model, image = flow.network(), tf.constant(skimage.data.astronaut()[None] / 255, "float32")
    flow.train(model, image, _FLOW_STEPS)
    return model, [list(flow.random_warps(image)[:2]) for _ in range(16)]


_MODELS: dict[str, Callable[[], tuple[Any, list[Any]]]] = {
    "ResNet-18 features": _features,
    "Descriptors after top-k": _keypoints,
    "Optical flow": _flow,
}


def main() -> None:
    keras.utils.set_random_seed(0)
    rows = ["| Model | float16 | weights | int8 | int8, badly calibrated |", "| --- " * 5 + "|"]
    with tempfile.TemporaryDirectory() as folder:
        for title, build in _MODELS.items():
            model, samples = build()
            export = functools.partial(
                tf_roiops.export_litert,
                model,
                Path(folder, "model.tflite"),
                example_inputs=samples[12:],
                max_error=math.inf,
            )
            faint = tf.nest.map_structure(lambda x: np.mean(x) + (x - np.mean(x)) / 8, samples[:12])
            errors = [export(quantization=x) for x in ("float16", "weights")]
            errors += [export(representative_dataset=x) for x in (samples[:12], faint)]
            rows.append(f"| {title} | {' | '.join(f'{max(x.values()):.2g}' for x in errors)} |")
    print("\n".join(rows))


if __name__ == "__main__":
    main()
