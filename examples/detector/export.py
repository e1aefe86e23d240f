"""Exports the detector, and checks the export where none of the model's code is loaded."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from .serve import Found, detect, rows

IMAGES = tf.TensorSpec([None, None, None, 3], tf.uint8)
BOXES = ("boxes", "proposals")


def at_scale(model: keras.Model, scale: float) -> Any:
    """Resizes photographs as in training, and gives the boxes in their own pixels."""

    def serve(images: tf.Tensor) -> dict[str, tf.Tensor]:
        if scale == 1:
            return dict(model(images))
        size = tf.cast(tf.shape(images)[1:3], tf.float64)
        scaled = tf.maximum(tf.round(size * tf.constant(scale, tf.float64)), 1)
        resized = tf.image.resize(images, tf.cast(scaled, tf.int32), "bicubic", antialias=True)
        found = model(tf.saturate_cast(tf.round(resized), tf.uint8))
        factors = tf.tile(tf.cast(size / scaled, tf.float32)[::-1], [2])
        return {name: x * factors if name in BOXES else x for name, x in found.items()}

    return tf.function(serve, input_signature=[IMAGES], autograph=False)


def export(model: keras.Model, scale: float, names: list[str], folder: Path) -> None:
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", at_scale(model, scale))
    archive.write_out(str(folder), verbose=False)
    (folder / "classes.json").write_text(json.dumps(names))


def detect_on_cpu(model: keras.Model, scale: float, image: Image.Image) -> Found:
    """A GPU may multiply in TensorFloat-32, after which other boxes can survive suppression."""
    with tf.device("CPU:0"):
        return detect(at_scale(model, scale), image)


def difference_in_new_process(folder: Path, image: Image.Image, expected: Found) -> float:
    """Returns the largest difference in any coordinate, score or class. It runs on the CPU."""
    # This process holds nearly all of a card's memory.
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    with tempfile.TemporaryDirectory() as scratch:
        image.save(photograph := Path(scratch, "photograph.png"), compress_level=1)
        command = [
            sys.executable,
            "-m",
            f"{__package__}.serve",
            str(folder.resolve()),
            str(photograph),
        ]
        result = subprocess.run(
            command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True
        )
    if result.returncode:
        raise RuntimeError(f"The export does not run:\n{result.stderr}")
    served = np.array(
        [[*one["box"], one["score"], one["class"]] for one in json.loads(result.stdout)]
    )
    if len(served) != len(rows(expected)):
        return float("inf")
    # Detections whose scores all but tie may come in either order.
    return float(max((np.abs(served - row).max(1).min() for row in rows(expected)), default=0))
