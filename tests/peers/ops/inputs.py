"""The small float32 inputs that every peer is given."""

import numpy as np

BATCH, HEIGHT, WIDTH = 2, 9, 12
SCALE = 0.5

# On an image of 18 x 24: inside, over two opposite corners, under a pixel, around it, outside it.
BOXES = np.float32(
    [
        [1, 2.3, 3.1, 13.2, 12.4],
        [0, 7.7, 1.2, 18.9, 10.3],
        [0, -5.23, -3.83, 9.4, 7.1],
        [1, 14.3, 9.8, 29.1, 21.7],
        [0, 10.2, 6.3, 11.1, 7.4],
        [1, -6.1, -4.4, 31.3, 23.9],
        [0, 33.2, 28.1, 41.3, 35.4],
    ]
)


def noise(shape, seed, scale=1.0):
    """Multiples of `scale / 64`, which compress well."""
    drawn = np.random.RandomState(seed).standard_normal(shape)
    return np.float32(np.round(drawn * 64) * scale / 64)


def box_inputs(channels, boxes=BOXES):
    return {"features": noise((BATCH, HEIGHT, WIDTH, channels), 100), "boxes": boxes}


def conv_inputs(output_size, kernel_size, groups=1, offset_groups=1, masked=False):
    """Four channels in and six out, on a map of 6 x 7."""
    shape = BATCH, *output_size, offset_groups * kernel_size[0] * kernel_size[1]
    arrays = {
        "features": noise((BATCH, 6, 7, 4), 101),
        # Odd multiples of 1/128 keep samples off the pixel centres, where the peers disagree.
        "offsets": noise((*shape[:3], 2 * shape[3]), 102, scale=2) + np.float32(1 / 128),
        "filters": noise((*kernel_size, 4 // groups, 6), 103),
    }
    return {**arrays, "mask": noise(shape, 104)} if masked else arrays


def to_peer(name, array):
    """Moves channels to where the peers keep them."""
    if name == "boxes":
        return array
    return np.ascontiguousarray(
        array.transpose((3, 2, 0, 1) if name == "filters" else (0, 3, 1, 2))
    )


def from_peer(name, array):
    return array.transpose((2, 3, 1, 0) if name == "filters" else (0, 2, 3, 1))
