"""The inputs on which a file is tried: the user's own, or drawn ones."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roiops._tensorflow.exporting.model import Arrays

# Values to try for unknown sizes: one for the first axis, one for the second, and one for the rest.
# A model may need some sizes to be equal, or large, so each is tried until one is accepted.
_EVEN = (2, 64, 96), (2, 64, 64), (64, 64, 64), (1, 256, 256), (2, 8, 8), (1024, 1024, 1024)
_ODD = (3, 37, 45), (3, 37, 37), (37, 37, 37), (1, 255, 255), (3, 7, 7), (1, 96, 96), (1, 32, 32)
_MOST_ELEMENTS = 2**24
# A first axis whose rows are as short as this may list boxes or points, of which 2 are too few.
_SHORT_ROW = 64
# Of a representative dataset, the check takes about this many items.
_MOST_CHECKED = 8


def read(
    argument: str, given: Any, specs: Sequence[tf.TensorSpec], names: Sequence[str]
) -> list[Arrays] | None:
    """Takes one set of inputs, several, a function that yields them, or None."""
    if given is None:
        return None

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


def spread_over(samples: Sequence[Arrays]) -> list[Arrays]:
    """Returns a few of the samples, the first among them."""
    return list(samples[:: math.ceil(len(samples) / _MOST_CHECKED) or 1])


def draw(
    specs: Sequence[tf.TensorSpec], flaws: Callable[[Arrays], float], lists: Collection[int]
) -> list[Arrays]:
    """Returns inputs of even sizes, then empty ones, then sparse ones, and then ones of odd sizes.

    `flaws` says how badly an input suits the model: 0 if it does, and infinity if it is refused.
    Only the inputs at the places in `lists` are emptied: runtimes refuse many other empty tensors.
    """
    if any(x.shape.rank is None or not (x.dtype.is_numeric or x.dtype.is_bool) for x in specs):
        return []
    rng = np.random.default_rng(0)
    even, odd = (
        _best(
            (
                [_values(rng, n, x.dtype, tameness) for n, x in zip(shapes, specs, strict=True)]
                for shapes in _shapes(specs, choices)
                for tameness in range(4)
            ),
            flaws,
        )
        for choices in (_EVEN, _ODD)
    )
    if not (full := even + odd):
        return []
    empty = _best(_emptied(specs, full[0], lists), flaws)
    return [full[0], *empty, *_best([list(map(_sparse, full[0]))], flaws), *full[1:]]


def _best(attempts: Iterable[Arrays], flaws: Callable[[Arrays], float]) -> list[Arrays]:
    """Returns the first attempt with the fewest flaws, or none if all are refused."""
    fewest, best = math.inf, []
    for arrays in attempts:
        if (count := flaws(arrays)) < fewest:
            fewest, best = count, [arrays]
        if not fewest:
            break
    return best


def _sparse(values: np.ndarray) -> np.ndarray:
    """Floats become zeros, all but the first. A detector then finds little, and pads."""
    if values.dtype.kind != "f" and values.dtype != np.uint8:
        return values
    sparse = np.zeros_like(values)
    sparse.flat[:1] = np.abs(values.flat[:1])
    return sparse


def _emptied(
    specs: Sequence[tf.TensorSpec], arrays: Arrays, lists: Collection[int]
) -> Iterator[Arrays]:
    """Yields inputs whose lists, such as of boxes, have no rows. Batches and images stay whole.

    A list is an input with one free axis, or with one beside the batch.
    """

    def rows_axis(shape: tf.TensorShape) -> int | None:
        free = [axis for axis, size in enumerate(shape) if size is None]
        if free in ([1], [0, 1]):
            return 1
        is_one_of_several = len(specs) > 1 and shape[1:].num_elements() in range(_SHORT_ROW + 1)
        return 0 if free == [0] and is_one_of_several else None

    axes = [rows_axis(x.shape) if i in lists else None for i, x in enumerate(specs)]
    # An input of two free axes may be an image, and the first axis of a table a batch.
    surely = [
        axis if x.shape.as_list() != [None, None] else None
        for axis, x in zip(axes, specs, strict=True)
    ]
    inner = [axis or None for axis in axes]
    for chosen in dict.fromkeys(map(tuple, (surely, axes, inner))):
        if any(axis is not None for axis in chosen):
            pairs = zip(arrays, chosen, strict=True)
            yield [x if axis is None else x.take([], axis) for x, axis in pairs]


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
