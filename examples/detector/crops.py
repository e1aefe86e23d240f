"""An endless stream of augmented training crops."""

from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from PIL import Image

from .voc import Photo

SIDE = 256
BATCH = 2

Crop = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]


def batches(photos: list[Photo], names: list[str], overhead: bool, seed: int) -> tf.data.Dataset:
    """Yields images, boxes and classes. The last two are padded with zeros."""
    counts = np.array([1 + len(photo.boxes) for photo in photos])

    def crop(number: int) -> Crop:
        random = np.random.default_rng([seed, number])
        photo = photos[random.choice(len(photos), p=counts / counts.sum())]
        return random_crop(photo, names, overhead, random)

    # Dataset.from_generator would make malloc hand memory back to the system at every step.
    types = tf.uint8, tf.float32, tf.int32
    crops = tf.data.Dataset.counter().map(lambda n: tuple(tf.numpy_function(crop, [n], types)))
    options = tf.data.Options()
    # A crop takes no time, and a prefetched one draws warnings while the model is being traced.
    options.experimental_optimization.inject_prefetch = False
    return crops.padded_batch(BATCH, ([SIDE, SIDE, 3], [None, 4], [None])).with_options(options)


def random_crop(
    photo: Photo, names: list[str], overhead: bool, random: np.random.Generator
) -> Crop:
    side = round(SIDE * 1.35 ** random.uniform(-1, 1))
    centre = random.uniform(0, photo.image.size)
    if len(photo.boxes) and random.random() < 0.8:
        near = random.choice(photo.boxes).reshape(2, 2).mean(0)
        centre = near + random.uniform(-side / 2, side / 2, 2)
    room = np.maximum(np.array(photo.image.size) - side, 0)
    x, y = np.clip(centre - side / 2, 0, room).astype(int).tolist()
    window = photo.image.crop((x, y, x + side, y + side))
    pixels = np.asarray(window.resize((SIDE, SIDE), Image.Resampling.BILINEAR))

    whole = (photo.boxes - [x, y, x, y]) * SIDE / side
    boxes = whole.clip(0, SIDE)
    keep = np.prod(boxes[:, 2:] - boxes[:, :2], 1) > 0.4 * np.prod(whole[:, 2:] - whole[:, :2], 1)
    boxes = boxes[keep]
    classes = np.array([1 + names.index(label) for label in photo.labels], "int32")[keep]

    if random.random() < 0.5:
        pixels, boxes = (
            pixels[:, ::-1],
            boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [SIDE, 0, SIDE, 0],
        )
    for _ in range(random.integers(4) if overhead else 0):
        pixels, boxes = (
            np.rot90(pixels),
            boxes[:, [1, 2, 3, 0]] * [1, -1, 1, -1] + [0, SIDE, 0, SIDE],
        )
    gain = random.uniform(0.75, 1.25) * random.uniform(0.93, 1.07, 3)
    pixels = ((pixels - 128.0) * gain + 128 + random.uniform(-25, 25)).clip(0, 255)

    # A row of padding spares the losses the case of no boxes at all.
    boxes, classes = np.pad(boxes, [(0, 1), (0, 0)]), np.pad(classes, (0, 1))
    return pixels.astype("uint8"), boxes.astype("float32"), classes
