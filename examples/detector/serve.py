"""Runs an exported detector on a photograph, and prints its detections as JSON."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from PIL import Image

import tf_roiops  # noqa: F401 (registers the ops that the export uses)

from .voc import read_image

Found = dict[str, NDArray[Any]]


def detect(model: Callable[[tf.Tensor], dict[str, tf.Tensor]], image: Image.Image) -> Found:
    outputs = model(tf.constant(np.asarray(image)[None]))
    return {name: batch[0].numpy() for name, batch in outputs.items()}


def rows(found: Found) -> NDArray[Any]:
    """Returns x1, y1, x2, y2, score and class for each detection."""
    return np.column_stack([found["boxes"], found["scores"], found["classes"]])[found["scores"] > 0]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.detector.serve", description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("photograph", type=Path)
    options = parser.parse_args()
    try:
        image = read_image(options.photograph)
        model = tf.saved_model.load(options.export)
        names = json.loads((options.export / "classes.json").read_text())
    except (OSError, ValueError) as error:
        sys.exit(f"serve: {error}")
    detections = [
        {"box": box, "score": score, "class": int(number), "label": names[int(number) - 1]}
        for *box, score, number in rows(detect(model.serve, image)).tolist()
    ]
    print(json.dumps(detections))


if __name__ == "__main__":
    main()
