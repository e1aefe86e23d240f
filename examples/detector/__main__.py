"""Trains a two-stage detector, scores it on photographs it has not seen, draws and exports it."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from . import crops, downloads, export, int8, picture, scoring, voc
from .heads import HEADS
from .model import Detector
from .serve import Found, detect, rows
from .voc import InputError, Photo

LEARNING_RATE = 4e-4


def run(options: argparse.Namespace) -> None:
    started, cpu_started = time.monotonic(), time.process_time()
    options.output.mkdir(parents=True, exist_ok=True)
    photos = voc.read_folder(options.data) if options.data else downloads.trees(options.output)
    training, held_out = split([photo.scaled(options.scale) for photo in photos])
    check_sizes(training, options.scale)
    names = sorted({label for photo in photos for label in photo.labels})
    print(f"Classes: {', '.join(names)}")
    print(f"Training on {describe(training)}\nHolding out {describe(held_out)}")

    keras.utils.set_random_seed(options.seed)
    model = Detector(downloads.resnet18(options.backbone), options.head, len(names))
    predict = tf.function(model, input_signature=[export.IMAGES], autograph=False)

    def score(title: str, predict: Any = predict) -> list[Found]:
        found = [detect(predict, photo.image) for photo in held_out]
        print(
            f"{title}: AP50 {scoring.detection_ap50(held_out, found, names):.3f}, "
            f"proposals alone {scoring.proposal_ap50(held_out, found):.3f}"
        )
        return found

    score("Untrained")
    overhead = options.overhead or not options.data
    train(model, crops.batches(training, names, overhead, options.seed), options.steps)
    found = score("Trained")[0]
    if options.int8:
        score("Head in int8", int8.with_int8_head(model, training, options.output / "head.tflite"))

    picture.draw(held_out[0], found, names).save(options.output / "detections.jpg", quality=85)
    export.export(model, options.scale, names, folder := options.output / "export")
    print(f"Wrote {options.output / 'detections.jpg'} and {folder}")
    unscaled = split(photos)[1][0].image
    on_cpu = export.detect_on_cpu(model, options.scale, unscaled)
    difference = export.difference_in_new_process(folder, unscaled, on_cpu)
    if not difference < 0.01:
        raise RuntimeError(f"The export's detections differ from the model's by {difference}.")
    count = len(rows(on_cpu))
    print(f"In a new process the export gives the same {count} detections, within {difference:.1g}")
    wall, cpu = (time.monotonic() - started) / 60, (time.process_time() - cpu_started) / 60
    print(f"Took {wall:.1f} minutes, and {cpu:.1f} minutes of CPU time")


def train(model: Detector, batches: tf.data.Dataset, steps: int) -> None:
    warmup = steps // 10
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, warmup_target=LEARNING_RATE, warmup_steps=warmup
    )
    # Photographs differ in their number of boxes, and XLA would compile again for each.
    model.compile(keras.optimizers.Adam(rate, global_clipnorm=5.0), jit_compile=False)
    model.optimizer.build(model.trainable_weights)  # Spares a second trace.
    model.fit(batches, steps_per_epoch=steps, shuffle=False, verbose=1)


def split(photos: list[Photo]) -> tuple[list[Photo], list[Photo]]:
    """Holds out every fourth photograph, from the second."""
    parts = [photo for i, photo in enumerate(photos) if i % 4 != 1], photos[1::4]
    if not all(any(photo.labels for photo in part) for part in parts):
        raise InputError(
            f"found {len(photos)} VOC files. Both the held-out ones (every fourth by name, from "
            "the second) and the others must hold some boxes."
        )
    return parts


def check_sizes(photos: list[Photo], scale: float) -> None:
    boxes = np.concatenate([photo.boxes for photo in photos])
    typical = np.median(np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)))
    if not 16 <= typical <= 90:
        raise InputError(
            f"a typical box is {typical:.0f} pixels across, but the anchors run from 16 to 90. "
            f"Try --scale {scale * 48 / typical:.2g}."
        )


def describe(photos: list[Photo]) -> str:
    listed = ", ".join(photo.name for photo in photos[:3]) + (", ..." if len(photos) > 3 else "")
    return f"{sum(len(photo.boxes) for photo in photos)} boxes in {listed}"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.detector", description=__doc__)
    add = parser.add_argument
    add("--head", choices=HEADS, default="roi-align", help="default: %(default)s")
    add("--steps", type=int, default=2000, help="default: %(default)s")
    add("--seed", type=int, default=0, help="default: %(default)s")
    add("--data", type=Path, help="a folder of photographs and VOC files (default: aerial trees)")
    add("--scale", type=float, default=1.0, help="resize the photographs by this factor")
    add("--overhead", action="store_true", help="--data has no up or down, so rotate its crops")
    add("--backbone", type=Path, help="ResNet-18 as a safetensors file (default: download it)")
    add("--int8", action="store_true", help="also score the second stage as an int8 LiteRT file")
    add("--output", type=Path, default=Path(".build/detector"), help="default: %(default)s")
    options = parser.parse_args(arguments)
    if options.steps < 1 or options.seed < 0 or not 0 < options.scale < float("inf"):
        parser.error("--steps and --scale must be positive, and --seed must not be negative")
    try:
        run(options)
    except (InputError, OSError) as error:
        sys.exit(f"detector: {error}")


if __name__ == "__main__":
    main()
