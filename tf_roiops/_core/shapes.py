"""What is known of an array while it is traced: its type, and some or all of its shape."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tf_roiops._core.stock import Array, Size

# As Keras gives it to a layer.
ShapeLike: TypeAlias = Sequence[int | None]


class Shape(tuple[Any, ...]):
    """An unknown size is None. A shape of unknown rank fits any other, and so do its slices."""

    @property
    def rank(self) -> int | None:
        return len(self)

    @property
    def is_known(self) -> bool:
        return self.rank is not None and None not in self

    def __getitem__(self, index: Any) -> Any:
        if self.rank is None:
            return self if isinstance(index, slice) else None
        found = tuple.__getitem__(self, index)
        return Shape(found) if isinstance(index, slice) else found

    def fits(self, other: Iterable[int | None]) -> bool:
        if NO_RANK is self or NO_RANK is other:
            return True
        sizes = list(other)
        pairs = zip(self, sizes, strict=False)
        return len(self) == len(sizes) and all(None in pair or pair[0] == pair[1] for pair in pairs)

    def broadcasts_with(self, other: "Shape") -> bool:
        pairs = zip(reversed(tuple(self)), reversed(tuple(other)), strict=False)
        return all(len({*pair} - {1, None}) < 2 for pair in pairs)


class _NoRank(Shape):
    @property
    def rank(self) -> None:
        return None

    def __repr__(self) -> str:
        return "<unknown>"


NO_RANK = _NoRank()


def as_shape(sizes: Any) -> Shape:
    """Takes a shape of any framework's, or a list of sizes of which some are not known."""
    if getattr(sizes, "rank", 0) is None:
        return NO_RANK
    return Shape([size if isinstance(size, int) else None for size in sizes])


def shape_of(array: Array) -> Shape:
    return as_shape(array.shape)


def is_known(size: Size) -> bool:
    return isinstance(size, int)


def is_array(value: Any) -> bool:
    """Whether it is a framework's array or variable, and not one of NumPy's."""
    return hasattr(value, "dtype") and not isinstance(
        value, np.ndarray | np.generic | numbers.Number
    )


def type_of(value: Any) -> str | None:
    """Returns the name of an array's type, or None for Python's numbers and lists."""
    dtype = getattr(value, "dtype", None)
    return getattr(dtype, "name", dtype)


def is_float(array: Array) -> bool:
    return bool(array.dtype.name.startswith(("float", "bfloat")))


def is_integer(array: Array) -> bool:
    return bool(array.dtype.name.startswith(("int", "uint")))


def listed(value: Any) -> list[Any]:
    """An op's input is one array or, if it is optional or several, a list of them."""
    return value if isinstance(value, list) else [value]


def each(function: Any, *values: Any) -> Any:
    """Applies a function to one of an op's inputs, which stays a list if it is one."""
    return list(map(function, *values)) if isinstance(values[0], list) else function(*values)
