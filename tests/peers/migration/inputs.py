"""The values behind the names in docs/migration.md. Maps have their channels first."""

import numpy as np

# On an image of 288 x 384: inside, over a corner, under a pixel of `x`, outside, and around it.
_ROIS = np.float32(
    [
        [0, 123.2, 19.3, 302.4, 164.8],
        [0, -83.7, -61.3, 150.4, 113.6],
        [0, 163.2, 100.8, 177.6, 118.4],
        [0, 531.2, 449.6, 660.8, 566.4],
        [1, 36.8, 19.6, 331.2, 248.4],
        [1, 228.8, 156.8, 465.6, 347.2],
        [1, -97.6, -70.4, 500.8, 382.4],
    ]
)
# As y1, x1, y2, x2, on the three finer levels.
_INSIDE = np.float32(
    [
        [[19.3, 123.2, 164.8, 302.4], [100.8, 163.2, 118.4, 177.6]],
        [[19.6, 36.8, 248.4, 331.2], [40.1, 60.7, 120.3, 150.9]],
    ]
)
RATIOS = 0, 2


def names(tensor, ratio):
    """`tensor` turns a NumPy array into whatever the library takes."""
    random = np.random.RandomState(0)

    def noise(*shape):
        return tensor(np.float32(random.standard_normal(shape)))

    low, high = _ROIS[:, 1:3], _ROIS[:, 3:]
    angles = np.float32([0.3, -1.1, 2.0, 0.5, -0.4, 2.9, 0.9])
    arrays = {
        "rois": _ROIS,
        "boxes": _ROIS[:, 1:],
        "yxyx": _ROIS[:, [2, 1, 4, 3]],
        "indices": np.int32(_ROIS[:, 0]),
        "counts": np.int32([4, 3]),
        "rotated": np.column_stack([_ROIS[:, 0], (low + high) / 2, high - low, angles]),
        "inside": _INSIDE,
        "ramp": np.arange(1, 37, dtype="float32").reshape(1, 1, 6, 6),
        "ones": np.ones([1, 1, 3, 3], "float32"),
        "still": np.zeros([1, 18, 6, 6], "float32"),
    }
    return {
        **{name: tensor(np.ascontiguousarray(array)) for name, array in arrays.items()},
        "box_list": [tensor(_ROIS[_ROIS[:, 0] == image, 1:]) for image in range(2)],
        "x": noise(2, 8, 9, 12),
        "maps": {str(level): noise(2, 2, 288 >> level, 384 >> level) for level in range(2, 6)},
        "scales": {str(level): 2.0**-level for level in range(2, 6)},
        "weight": noise(2, 8, 3, 3),
        "offsets": noise(2, 18, 9, 12),
        "mask": noise(2, 9, 9, 12),
        "trans": noise(len(_ROIS), 2, 2, 2),
        "bias": noise(2),
        "roi": lambda *corners: tensor(np.float32([[0, *corners]])),
        "box": lambda *corners: tensor(np.float32([corners])),
        "ints": lambda *values: tensor(np.int32(values)),
        "image_sizes": [(288, 384)] * 2,
        "n": 2,
        "d": 2,
        "s": 1 / 32,
        "r": ratio,
    }
