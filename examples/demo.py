"""Pools a photograph's boxes in a small Keras model, takes a training step, and draws it all."""

import argparse
import sys
from pathlib import Path

import keras
import numpy as np
from demo_inputs import InputError, Scene, load_scene
from demo_picture import draw

from tf_roiops.layers import MultilevelRoIAlign, RoIAlign

STRIDES = (4, 8, 16, 32)


def build_models(classes: int) -> tuple[keras.Model, keras.Model]:
    """Returns a classifier of boxes, and a view of what is pooled. Both take any size of image."""
    image, boxes = keras.Input((None, None, 3)), keras.Input((None, 4))

    x = keras.layers.Rescaling(2, offset=-1)(image)
    x = keras.layers.Conv2D(16, 3, strides=2, padding="same", activation="relu")(x)
    stages = []
    for _ in STRIDES:
        x = keras.layers.Conv2D(32, 3, strides=2, padding="same", activation="relu")(x)
        stages.append(x)
    pyramid = [keras.layers.Conv2D(32, 1)(stage) for stage in stages]

    # Each box reads the level that suits its size: [images, boxes, 7, 7, 32].
    pooled = MultilevelRoIAlign(7, spatial_scales=[1 / s for s in STRIDES])(pyramid, boxes)
    logits = keras.layers.Dense(classes)(keras.layers.Reshape((-1, 7 * 7 * 32))(pooled))

    # The same pooling, on the photograph itself, gives crops that a person can judge.
    crops = RoIAlign(56)(image, boxes)
    return keras.Model([image, boxes], logits), keras.Model([image, boxes], [crops, pooled])


def run(scene: Scene, output: Path) -> None:
    keras.utils.set_random_seed(0)
    names, classes = np.unique(scene.labels, return_inverse=True)
    # One more class for the background, as in a detector.
    classifier, view = build_models(len(names) + 1)
    inputs = [np.asarray(scene.photograph, "float32")[None] / 255, scene.boxes[None]]

    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    classifier.compile(keras.optimizers.Adam(1e-3), loss)
    before = classifier.train_on_batch(inputs, classes[None])
    after = loss(classes[None], classifier(inputs))

    crops, pooled = (batch[0].numpy() for batch in view(inputs))
    print(f"Pooled {len(pooled)} boxes from {len(STRIDES)} pyramid levels into {pooled.shape}.")
    print(f"One training step took the loss from {before:.4f} to {after:.4f}.")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        draw(scene, crops, pooled).save(output)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write {output}: {error}") from None
    print(f"Wrote {output}")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--image", type=Path, help="a photograph (default: scikit-image's astronaut)"
    )
    parser.add_argument(
        "--boxes",
        type=Path,
        help="a UTF-8 CSV file with the header x1,y1,x2,y2 and optionally label, in pixels of the "
        "photograph as a viewer shows it",
    )
    parser.add_argument(
        "--output", type=Path, default=Path(".build/demo.jpg"), help="default: %(default)s"
    )
    options = parser.parse_args(arguments)
    try:
        run(load_scene(options.image, options.boxes), options.output)
    except InputError as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
