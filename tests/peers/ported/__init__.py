"""Seeded weights and inputs, and what other libraries' layers made of them."""

import zlib

import numpy as np

# Channels, hidden units and classes. The second is Mask R-CNN's own size. It has so many ReLUs that
# in float32 some input would round to the other side of 0, so it runs in float64.
SIZES = {"float32": (6, 20, 3), "float64": (256, 1024, 91)}
IMAGE_SIZE = 480, 544
STRIDES = 4, 8, 16, 32
# One box for each level, and one of them over the border.
BOXES = [
    np.float32([[30.2, 41.7, 99.1, 120.3], [-9.5, 3.3, 531.4, 470.8]]),
    np.float32([[201.9, 77.4, 352.6, 260.1], [120.8, 150.2, 470.3, 420.6]]),
]
DEFORM_INPUT = 2, 8, 11, 14


def seeded(name, shape, dtype="float32"):
    """Weights are scaled to keep activations near 1, and offsets to about a pixel."""
    drawn = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    scale = np.sqrt(6 / np.prod(shape[1:])) if name.endswith("weight") else 1
    return (drawn * scale).astype(dtype)


def pyramid(dtype):
    shapes = [(2, SIZES[dtype][0], *(side // stride for side in IMAGE_SIZE)) for stride in STRIDES]
    return {f"map{i}": seeded(f"map{i}", shape, dtype) for i, shape in enumerate(shapes)}
