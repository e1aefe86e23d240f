"""Seeded, valid inputs for correlation."""

import numpy as np

from tests.correlation import reference
from tests.support.family import Case, values
from tests.support.reference import pair

# For each count in CHANNELS. The groups' depths lie on both sides of every vector's width.
_GROUPS = {3: 3, 8: 2, 65: 5, 16: 2, 9: 3, 15: 5, 63: 7, 130: 2, 300: 3}


def _correlation(draw):
    radii = 1, (1, 2), 2, (0, (6, 0)), 1, ((2, 0), (1, 3)), (1, 4), (2, 0), 0, (1, 5), 3
    dilations = (1, (2, 1), 1, 1, 1, 2, (1, 3))
    options = {
        "radius": draw.cycle((4, (1, (20, 2)))) if draw.large else draw.cycle(radii),
        "dilation": draw.cycle(dilations),
        "groups": _GROUPS.get(draw.channels, 1),
        "reduction": draw.cycle(("mean", "sum", "mean")),
    }
    channels = 6 if draw.channels == 3 else draw.channels
    # Some rows are longer than the widest vector.
    size = None if draw.large else (draw.map_size[0], draw.map_size[1] + draw.cycle((0, 12, 0, 27)))
    return {name: draw.map(channels, size) for name in ("features1", "features2")}, options


class CorrelationCase(Case):
    reference = reference
    makers = {"correlation": _correlation}
    map_name = "features1"
    values = linear = per_row = with_channels = ("features1", "features2")
    elements_worth_threads = 200_000

    def raw_attributes(self):
        attributes = super().raw_attributes()
        radius = [side for axis in reference.sides(attributes["radius"]) for side in axis]
        return attributes | {"radius": radius, "dilation": list(pair(attributes["dilation"]))}


FAMILY = CorrelationCase


def drawn(shape, radius, **options):
    """A case of a chosen size."""
    rng = np.random.default_rng(shape)
    arrays = {name: values(rng, shape) for name in CorrelationCase.values}
    return CorrelationCase("correlation", arrays, {"radius": radius, **options})


# Each takes a path that the ordinary cases do not.
UNUSUAL = {
    "a radius beyond the map": drawn((2, 3, 4, 5), (5, 21)),
    "a dilation beyond the map": drawn((1, 3, 20, 4), 2, dilation=(3, 65536)),
    "a dilation above a vector's width": drawn((1, 7, 45, 3), (1, 2), dilation=(4, 19)),
    "a window written in several pieces": drawn((1, 30, 5, 2), (25, 24), groups=2),
    "groups written in several pieces": drawn((1, 2, 53, 88), (0, (47, 0)), groups=11),
    "a group for each channel": drawn((1, 4, 18, 37), 1, groups=37),
    "every block of channels": drawn((1, 2, 17, 64 * 2 + 32 + 16 + 5), (1, 4)),
    "one pixel": drawn((3, 1, 1, 20), 1),
    "one column": drawn((1, 21, 1, 8), ((7, 2), 1)),
    "the largest radius": drawn((1, 1, 1030, 2), (0, (1024, 3))),
    "no channels": drawn((1, 2, 3, 0), 1, groups=2),
    "no rows": drawn((2, 0, 3, 4), 1),
    "no columns": drawn((2, 3, 0, 4), 1),
    "no images": drawn((0, 3, 3, 4), 1),
}


def spoiled(name, poison):
    """One input, or the output's gradient, is not finite at the edges and in the middle."""
    case = drawn((2, 7, 21, 22), (2, 4), groups=2)
    array = case.grad_output if name == "grad" else case.arrays[name]
    # A channel of the second group, in the first image. A kernel may read past either.
    array[0, [0, 0, 3, 6, 6], [0, 20, 10, 0, 20], -1] = poison
    array[0, [0, 6], [15, 16], array.shape[3] // 2] = poison
    return case


def assert_equal_where_finite(got, expected):
    """NaN and each infinity must be just where the reference has them."""
    assert np.isfinite(expected[1]).all()
    np.testing.assert_allclose(got, expected, atol=1e-5, equal_nan=True)
