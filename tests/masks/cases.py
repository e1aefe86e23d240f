"""Seeded, valid inputs for pasting. No value is so near the threshold that rounding decides it."""

import numpy as np

from tests.masks import reference
from tests.support.family import Case, values


def _paste_masks(draw):
    size = (300, 1100) if draw.large else (draw.map_size[0] + 9, draw.channels + 13)
    leading = (3,) if draw.large else draw.cycle(((6,), (2, 3), (5,), (2, 1, 2)))
    threshold = draw.cycle((0.375, 0.5, -0.25, 0.125))
    options = {"image_size": size} | draw.cycle(({}, {}, {"convention": "torchvision"}, {}, {}))
    while True:
        centres = draw.rng.uniform(0, 1, (*leading, 2))
        sides = draw.rng.uniform(-0.1, 0.9, (*leading, 2)) * (0.1 if draw.large else 1)
        corners = np.concatenate([centres - sides / 2, centres + sides / 2], -1)
        arrays = {
            "masks": values(
                draw.rng, (*leading, *draw.cycle(((4, 5), (7, 7), (1, 1), (28, 20), (3, 1))))
            ),
            "boxes": np.float32(corners * (size[::-1] * 2)),
        }
        pasted = reference.paste_masks(**arrays, **options, threshold=None).output
        if abs(pasted - threshold).min() > 3e-5:
            return arrays, options | {"threshold": None if draw.seed % 3 == 1 else threshold}


class MaskCase(Case):
    reference = reference
    makers = {"paste_masks": _paste_masks}
    flavours = {"paste_masks-values": lambda case: case.replace(threshold=None)}
    values = ("masks",)
    never_rounded = ("boxes",)
    per_row = ("masks", "boxes")
    elements_worth_threads = 3_000_000
    nouns = ("box",)

    @property
    def raw_op(self):
        return "RoiopsPasteMaskValues" if self.options["threshold"] is None else "RoiopsPasteMasks"

    def raw_inputs(self):
        return self.arrays | {"canvas": np.zeros((*self.options["image_size"], 0), np.int32)}

    def raw_attributes(self):
        given = {"threshold": self.options.get("threshold")}
        given["convention"] = self.options.get("convention", "detectron2")
        return {name: value for name, value in given.items() if value is not None}


FAMILY = MaskCase
