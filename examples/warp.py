"""Bends a photograph by a known flow, recovers the flow by gradient descent, and draws both."""

import argparse
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from demo_inputs import InputError, load_scene
from PIL import Image, ImageDraw

import tf_roiops

SIDE = 256
# The flow is learned at this many points each way.
KNOTS = 12
STEPS = 120


def known_flow() -> tf.Tensor:
    y, x = np.mgrid[:SIDE, :SIDE] * 2 * np.pi / SIDE
    return tf.constant(
        np.stack([9 * np.sin(x), 7 * np.cos(y) + 3 * np.sin(x)], -1)[None], "float32"
    )


def recover(image: tf.Tensor, bent: tf.Tensor) -> tf.Tensor:
    knots = tf.Variable(tf.zeros([1, KNOTS, KNOTS, 2]))
    everywhere = tf_roiops.affine_grid(tf.eye(2, 3, [1]), (SIDE, SIDE), align_corners=True)
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.4, 3 * STEPS))

    def flow() -> tf.Tensor:
        return tf_roiops.grid_sample(knots, everywhere, align_corners=True)

    @tf.function(autograph=False)
    def step(source: tf.Tensor, target: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.abs(tf_roiops.dense_image_warp(source, flow()) - target))
        optimizer.apply([tape.gradient(loss, knots)], [knots])

    # A gradient sees one pixel far, so blurred pictures come first.
    for blur in 15, 5, 1:
        pair = [tf.nn.avg_pool2d(x, blur, 1, "SAME") for x in (image, bent)]
        for _ in range(STEPS):
            step(*pair)
    return flow()


def draw(panels: dict[str, tf.Tensor]) -> Image.Image:
    row = np.hstack([np.clip(panel[0] * 255, 0, 255) for panel in panels.values()])
    picture = Image.fromarray(np.pad(row, [(20, 0), (0, 0), (0, 0)]).astype("uint8"))
    for place, title in enumerate(panels):
        ImageDraw.Draw(picture).text((place * SIDE + 4, 4), title, "white")
    return picture


def run(photograph: Path | None, output: Path) -> None:
    pixels = load_scene(photograph, None).photograph.resize((SIDE, SIDE))
    image, truth = tf.constant(np.asarray(pixels)[None] / 255, "float32"), known_flow()
    bent = tf_roiops.dense_image_warp(image, truth)
    found = recover(image, bent)
    before, after = (np.median(np.linalg.norm(x, axis=-1)) for x in (truth, found - truth))
    print(f"The median error of the flow fell from {before:.2f} to {after:.2f} pixels")
    again = tf_roiops.dense_image_warp(image, found)
    panels = {"Photograph": image, "Known warp": bent, "Learned warp": again}
    output.parent.mkdir(parents=True, exist_ok=True)
    draw(panels | {"Difference, times 4": 4 * tf.abs(again - bent)}).save(output)
    print(f"Wrote {output}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", type=Path, help="default: the demo's photograph")
    parser.add_argument("--output", type=Path, default=Path(".build/warp.jpg"))
    options = parser.parse_args()
    try:
        run(options.image, options.output)
    except (InputError, OSError) as error:
        sys.exit(f"warp: {error}")
