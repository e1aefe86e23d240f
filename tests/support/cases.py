"""The cases of every family.

for name in cases.names("roi_align"):
    case = cases.get("roi_align", name)
    output = tf_roiops.roi_align(**case.arrays, **case.options)  # close to case.output
"""

import functools
import importlib
from pathlib import Path

import numpy as np

from tests.support.family import CHANNELS, LARGE_CHANNELS

_FOLDERS = sorted(
    path.parent
    for path in Path(__file__).parents[1].glob("*/cases.py")
    if path.parent.name != "support"
)


def of_each_family(module):
    """Imports the module of this name from each family that has one."""
    folders = (folder for folder in _FOLDERS if (folder / f"{module}.py").exists())
    return [importlib.import_module(f"tests.{folder.name}.{module}") for folder in folders]


_FAMILIES = [module.FAMILY for module in of_each_family("cases")]
_FAMILY_OF = {op: family for family in _FAMILIES for op in family.makers}

OPS = tuple(_FAMILY_OF)
VARIANTS = (*OPS, *(flavour for family in _FAMILIES for flavour in family.flavours))


def of(op, arrays, options):
    return _FAMILY_OF[op](op, arrays, options)


def make(op, seed, large=False):
    """Draws a case for any seed. A large one spans several tiles."""
    family = _FAMILY_OF[op]
    return family(op, *family.makers[op](family.draw(op, seed, large)), seed)


def names(op):
    """Names a set of cases that covers the op's options and every count in `CHANNELS`."""
    large = _FAMILY_OF[op].large_counts.get(op, len(LARGE_CHANNELS))
    return [f"small{i}" for i in range(len(CHANNELS))] + [f"large{i}" for i in range(large)]


@functools.cache
def get(variant, name):
    """Returns a named case. It is shared, so leave its arrays as they are."""
    op, _, flavour = variant.partition("-")
    if flavour:
        return _FAMILY_OF[op].flavours[variant](get(op, name))
    return make(op, int(name[5:]), large=name.startswith("large"))


def small(variant):
    """Has two images and a few channels."""
    return get(variant, "small0")


def for_several_threads(variant):
    """Small calls stay on one thread, so this repeats a case's rows. Also gives the output's shape.

    The test under TSan asserts that these calls do get helpers.
    """
    case = get(variant, small(variant).case_for_threads)
    copies = -(-case.elements_worth_threads // case.output.size)
    rows = {name: np.concatenate([case.arrays[name]] * copies) for name in case.given(case.per_row)}
    return case.replace(**rows), (copies * len(case.output), *case.output.shape[1:])


def having(quality, among=VARIANTS):
    """Returns the variants whose small case has something in the attribute of that name."""
    return [variant for variant in among if getattr(small(variant), quality)]
