"""The inputs on which a file is tried: the user's own, or drawn ones."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roiops._core.exporting.model import Arrays

# Values to try for unknown sizes: one for the first axis, one for the second, and one for the rest.
# A model may need some sizes to be equal, or large, so each is tried until one is accepted.
_EVEN = (2, 64, 96), (2, 64, 64), (64, 64, 64), (1, 256, 256), (2, 8, 8), (1024, 1024, 1024)
_ODD = (3, 37, 45), (3, 37, 37), (37, 37, 37), (1, 255, 255), (3, 7, 7), (1, 96, 96), (1, 32, 32)
_MOST_ELEMENTS = 2**24
# A first axis whose rows are as short as this may list boxes or points, of which 2 are too few.
_SHORT_ROW = 64


def read(
    argument: str, given: Any, specs: Sequence[tf.TensorSpec], names: Sequence[str]
) -> list[Arrays]:
    """Takes one set of inputs, several, or a function that yields them."""

    def arrays_of(sample: Any) -> Arrays:
        if isinstance(sample, Mapping) and sample.keys() == set(names):
            return [np.asarray(sample[name]) for name in names]
        return [np.asarray(x) for x in tf.nest.flatten(sample)]

    def fits(arrays: Arrays) -> bool:
        pairs = zip(specs, arrays, strict=False)
        return len(arrays) == len(specs) and all(
            spec.shape.is_compatible_with(x.shape)
            and (x.dtype != object or spec.dtype == tf.string)
            for spec, x in pairs
        )

    def is_one_sample(value: Any) -> bool:
        if isinstance(value, Mapping) or not isinstance(value, Iterable):
            return True
        return isinstance(value, list | tuple | np.ndarray | tf.Tensor) and fits(arrays_of(value))

    given = given() if callable(given) else given
    given = [given] if is_one_sample(given) else given
    samples = [arrays_of(sample) for sample in given]
    if not samples:
        raise ValueError(f"{argument} is empty. Give some typical inputs, or None.")
    for arrays in samples:
        if not fits(arrays):
            wanted = ", ".join(f"{name} {x.shape}" for name, x in zip(names, specs, strict=True))
            raise ValueError(
                f"Each item of {argument} must hold {wanted}, with the batch axis and no labels, "
                f"got shapes {[x.shape for x in arrays]}."
            )
    types = [spec.dtype.as_numpy_dtype for spec in specs]
    return [[x.astype(t, order="C") for x, t in zip(xs, types, strict=True)] for xs in samples]


def draw(specs: Sequence[tf.TensorSpec], suits: Callable[[Arrays], bool]) -> list[Arrays]:
    """Returns up to two sets that suit the model. Their unknown sizes are even, then odd."""
    if any(x.shape.rank is None or not (x.dtype.is_numeric or x.dtype.is_bool) for x in specs):
        return []
    rng, found = np.random.default_rng(0), []
    for choices in _EVEN, _ODD:
        attempts = (
            [_values(rng, shape, x.dtype, tameness) for shape, x in zip(shapes, specs, strict=True)]
            for shapes in _shapes(specs, choices)
            for tameness in range(4)
        )
        if (arrays := next(filter(suits, attempts), None)) is not None:
            found.append(arrays)
    return found


def _shapes(specs: Sequence[tf.TensorSpec], choices: Sequence[Sequence[int]]) -> Iterator[Any]:
    open_rows = [x.shape[1:].num_elements() for x in specs if x.shape[:1].as_list() == [None]]
    if all(row is not None and row <= _SHORT_ROW for row in open_rows):
        choices = [(choices[0][1],) * 3, *choices]
    tried = []
    for sizes in choices:
        shapes = [
            [sizes[min(axis, 2)] if n is None else n for axis, n in enumerate(x.shape.as_list())]
            for x in specs
        ]
        known = sum(math.prod(n or 1 for n in x.shape.as_list()) for x in specs)
        if shapes not in tried and sum(map(math.prod, shapes)) <= max(_MOST_ELEMENTS, 3 * known):
            tried.append(shapes)
            yield shapes


def _values(rng: np.random.Generator, shape: list[int], dtype: tf.DType, tameness: int) -> Any:
    """Tamer values suit more models: they are positive, and then valid as any index or count."""
    if dtype == tf.uint8 and not tameness:
        values: Any = rng.integers(0, 256, shape)
    elif dtype.is_integer or dtype.is_bool:
        low, high = ((0, 4), (0, 2), (0, 1), (1, 2))[tameness]
        values = rng.integers(low, high, shape)
    else:
        values = np.asarray(rng.uniform(0.05, 1, shape) if tameness else rng.normal(size=shape))
        if tameness == 2 and len(shape) == 2:
            values[:, :1] = 0  # A table's first column may hold indices.
    return np.asarray(values).astype(dtype.as_numpy_dtype)
