"""Exports the detector, and checks the export where none of the model's code is loaded."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from .serve import Found, rows

IMAGES = tf.TensorSpec([None, None, None, 3], tf.uint8)


def export(model: keras.Model, names: list[str], folder: Path) -> None:
    model.export(folder, input_signature=[IMAGES], verbose=False)
    (folder / "classes.json").write_text(json.dumps(names))


def difference_in_new_process(folder: Path, image: Image.Image, expected: Found) -> float:
    """Returns the largest difference in any coordinate, score or class."""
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
            command, cwd=Path(__file__).parents[2], capture_output=True, text=True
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
