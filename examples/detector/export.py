"""Exports the detector, and checks the export where none of the model's code is loaded."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from .serve import Found, detect, rows

IMAGES = tf.TensorSpec([None, None, None, 3], tf.uint8)


def export(model: keras.Model, names: list[str], folder: Path) -> None:
    model.export(folder, input_signature=[IMAGES], verbose=False)
    (folder / "classes.json").write_text(json.dumps(names))


def detect_on_cpu(model: keras.Model, image: Image.Image) -> Found:
    """A GPU may multiply in TensorFloat-32, after which other boxes can survive suppression."""
    with tf.device("CPU:0"):
        return detect(tf.function(model, input_signature=[IMAGES], autograph=False), image)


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
