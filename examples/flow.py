"""Trains a tiny optical flow network on random warps of a photograph, and draws a flow it finds."""

import argparse
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from demo_inputs import InputError, load_scene
from warp import SIDE, draw, known_flow

import tf_roiops
from tf_roiops.layers import Correlation, DenseImageWarp

STEPS, BATCH, CROP = 1500, 4, 96
# In pixels. Training flows stay below this, and it is full colour in the picture.
LONGEST = 12


def convolution(
    filters: int, strides: int = 1, activation: str | None = "leaky_relu"
) -> keras.Layer:
    return keras.layers.Conv2D(filters, 3, strides, "same", activation=activation)


def doubled(flow: keras.KerasTensor) -> keras.KerasTensor:
    """A flow is in pixels, so on a map of twice the size it is twice as long."""
    return 2 * keras.layers.UpSampling2D(interpolation="bilinear")(flow)


def matched(bent: keras.KerasTensor, source: keras.KerasTensor, radius: int) -> keras.KerasTensor:
    """Returns the flow from `source` to `bent`: the mean displacement, weighted by similarity."""
    unit = keras.layers.UnitNormalization()
    costs = Correlation(radius, reduction="sum")(unit(bent), unit(source))
    # Neighbours vote together, since a plain surface matches anywhere.
    votes = keras.layers.AveragePooling2D(5, 1, "same")(costs)
    # dense_image_warp reads at the pixel minus the flow, so the displacements change sign.
    flows = -np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1).T
    return keras.ops.matmul(keras.ops.softmax(30 * votes), flows.astype("float32"))


def network() -> keras.Model:
    """As PWC-Net does, it matches coarse features, warps finer ones by that, and matches again."""
    pair = [keras.Input((None, None, 3)) for _ in range(2)]
    halve = keras.Sequential([convolution(16, 2), convolution(16, activation=None)])
    halve_again = keras.Sequential([convolution(32, 2), convolution(32, activation=None)])
    bent, source = (halve(2 * image - 1) for image in pair)
    coarse = doubled(matched(halve_again(bent), halve_again(source), radius=4))
    fine = coarse + matched(bent, DenseImageWarp()(source, coarse), radius=2)
    return keras.Model(pair, [doubled(coarse), doubled(fine)])


def random_warps(image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns bent crops, the crops themselves, and the smooth flows between them."""
    side = CROP + 2 * LONGEST
    crops = tf.stack([tf.image.random_crop(image[0], [side, side, 3]) for _ in range(BATCH)])
    knots = tf.random.uniform([BATCH, 3, 3, 2], -LONGEST, LONGEST)
    flows = tf.image.resize(knots, [side, side], "bicubic")
    # The margin goes, since a warp fills it with the crop's own border.
    inner = np.s_[:, LONGEST:-LONGEST, LONGEST:-LONGEST]
    return tf_roiops.dense_image_warp(crops, flows)[inner], crops[inner], flows[inner]


def train(model: keras.Model, image: tf.Tensor, steps: int) -> None:
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(3e-3, steps))

    @tf.function(autograph=False)
    def step() -> tf.Tensor:
        bent, source, truth = random_warps(image)
        with tf.GradientTape() as tape:
            errors = [tf.reduce_mean(tf.abs(flow - truth)) for flow in model([bent, source])]
            loss = sum(errors)
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return errors[-1]

    for done in range(0, steps, 100):
        errors = [step() for _ in range(min(100, steps - done))]
        print(f"Step {done + len(errors)}: off by {np.mean(errors):.2f} pixels", flush=True)


def coloured(flow: tf.Tensor) -> tf.Tensor:
    """The hue is the direction, and the saturation is the length."""
    hue = tf.atan2(flow[..., 0], flow[..., 1]) / (2 * np.pi) % 1
    saturation = tf.minimum(tf.norm(flow, axis=-1) / LONGEST, 1)
    return tf.image.hsv_to_rgb(tf.stack([hue, saturation, tf.ones_like(hue)], -1))


def run(photograph: Path | None, output: Path, steps: int) -> None:
    keras.utils.set_random_seed(0)
    pixels = load_scene(photograph, None).photograph.resize((SIDE, SIDE))
    image, truth = tf.constant(np.asarray(pixels)[None] / 255, "float32"), known_flow()
    bent, model = tf_roiops.dense_image_warp(image, truth), network()
    untrained = model([bent, image])[-1]
    train(model, image, steps)
    found = model([bent, image])[-1]
    before, after = (np.mean(np.linalg.norm(x - truth, axis=-1)) for x in (untrained, found))
    print(
        f"On a warp that it never saw, the mean error fell from {before:.2f} to {after:.2f} pixels"
    )
    panels = {"Photograph": image, "Known warp": bent, "Its flow": coloured(truth)}
    output.parent.mkdir(parents=True, exist_ok=True)
    draw(panels | {"The network's flow": coloured(found)}).save(output)
    print(f"Wrote {output}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", type=Path, help="default: the demo's photograph")
    parser.add_argument("--output", type=Path, default=Path(".build/flow.jpg"))
    parser.add_argument("--steps", type=int, default=STEPS, help="default: %(default)s")
    options = parser.parse_args()
    if options.steps < 1:
        parser.error(f"--steps must be at least 1, got {options.steps}")
    try:
        run(options.image, options.output, options.steps)
    except (InputError, OSError) as error:
        sys.exit(f"flow: {error}")
