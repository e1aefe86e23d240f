"""Each box layer, with options that all differ from its defaults, and inputs that suit them all."""

import dataclasses

import numpy as np
import pytest

import tf_roiops
from tf_roiops import layers


@dataclasses.dataclass
class LayerCase:
    kind: type
    function: object
    options: dict
    depth: int = 12

    def layer(self, **changes):
        return self.kind((2, 3), **{**self.options, **changes})

    def inputs(self, images=2, boxes=3, height=10, width=12):
        """Returns the arguments of a call, with `[images, boxes, ...]` boxes."""
        rng = np.random.default_rng(height)

        def uniform(low, high, *shape):
            return rng.uniform(low, high, shape).astype("float32")

        features = uniform(-1, 1, images, height, width, 12)
        corners = uniform(0, 8, images, boxes, 2)
        regions = np.concatenate([corners, corners + uniform(3, 10, images, boxes, 2)], -1)
        if "Rotated" in self.kind.__name__:
            regions = np.concatenate([regions, uniform(0, 90, images, boxes, 1)], -1)
        if "Multilevel" in self.kind.__name__:
            return [[features, features[:, ::2, ::2] * 2], regions]
        if self.kind is layers.DeformPSRoIPool:
            return [features, regions, uniform(-1, 1, images, boxes, 2, 3, 2)]
        return [features, regions]

    def expected(self, *inputs, **changes):
        return self.function(*inputs, (2, 3), **{**self.options, **changes})


def _fresh_deform_roi_pool(features, boxes, output_size, hidden_units, modulated, **options):
    still = np.zeros((*boxes.shape[:-1], *output_size, 2))
    pooled = tf_roiops.deform_ps_roi_pool(
        features, boxes, still, output_size, group_size=1, **options
    )
    return pooled * 0.5 if modulated else pooled


_SAMPLING = {"sampling_ratio": (1, 2), "aligned": False}
_PLACE = {"spatial_scale": 0.5, "box_format": "yxyx"}
_MOVES = {"sampling_ratio": 2, "offset_scale": 0.25}
_PYRAMID = {"spatial_scales": [0.5, 0.25], "canonical_size": 6, "canonical_level": 2}

BOX_CASES = [
    LayerCase(layers.RoIAlign, tf_roiops.roi_align, {**_PLACE, **_SAMPLING, "mode": "max"}),
    LayerCase(
        layers.MultilevelRoIAlign,
        tf_roiops.multilevel_roi_align,
        {**_PYRAMID, **_SAMPLING, "box_format": "yxyx"},
    ),
    LayerCase(
        layers.RoIAlignRotated,
        tf_roiops.roi_align_rotated,
        {**_SAMPLING, "spatial_scale": 0.5, "clockwise": True, "angle_unit": "degrees"},
    ),
    LayerCase(
        layers.MultilevelRoIAlignRotated,
        tf_roiops.multilevel_roi_align_rotated,
        {**_PYRAMID, **_SAMPLING, "clockwise": True, "angle_unit": "degrees"},
    ),
    LayerCase(layers.RoIPool, tf_roiops.roi_pool, _PLACE),
    LayerCase(
        layers.PSRoIPool,
        tf_roiops.ps_roi_pool,
        {**_PLACE, "group_size": 2, "convention": "torchvision"},
        depth=3,
    ),
    LayerCase(layers.PSRoIAlign, tf_roiops.ps_roi_align, {**_PLACE, "sampling_ratio": 1}, depth=2),
    LayerCase(
        layers.DeformPSRoIPool,
        tf_roiops.deform_ps_roi_pool,
        {**_PLACE, **_MOVES, "group_size": (1, 3)},
        depth=4,
    ),
    LayerCase(
        layers.DeformRoIPool,
        _fresh_deform_roi_pool,
        {**_PLACE, **_MOVES, "hidden_units": (5, 4), "modulated": True},
    ),
]

each_box_layer = pytest.mark.parametrize("case", BOX_CASES, ids=lambda case: case.kind.__name__)
