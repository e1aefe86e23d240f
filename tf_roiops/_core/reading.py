"""Converts users' arrays to the types that the native ops take."""

import numbers
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from tf_roiops._core import arguments, rounding
from tf_roiops._core.shapes import each, is_float, is_integer, is_known, shape_of, type_of
from tf_roiops._core.stock import Array, Size, Stock, TensorLike

ONE_CALL_EACH = "Make one call for each."
SIDES_OF_MAP_OR_VOLUME = (
    "(height, width) or (depth, height, width), without PyTorch's batch and channels"
)
# The types of map that some ops read as they are, to give float32.
BYTES = ("uint8", "bool")


class Reader(NamedTuple):
    """Reads the arguments of one call. Each method takes an argument's name, for its errors."""

    stock: Stock
    # The function's layer, to which a user who is building a Keras model is sent.
    layer: str | None = None

    def dense(self, name: str, value: TensorLike, hint: str | None = None) -> Array:
        """Python's numbers become `hint`, if given."""
        try:
            return self.stock.convert(value, None if hasattr(value, "dtype") else hint)
        except (TypeError, ValueError) as error:
            raise self._refusal(name, value, error) from None

    def _refusal(self, name: str, value: TensorLike, error: Exception) -> Exception:
        # By their names, as Keras and TensorFlow need not be installed.
        kinds = {kind.__name__ for part in _leaves(value) for kind in type(part).__mro__}
        if "KerasTensor" in kinds:
            cure = "Call it inside a layer of your own."
            if self.layer:
                cure = (
                    f"In a Functional model use tf_roiops.layers.{self.layer}, or call the "
                    "function inside a layer of your own."
                )
            return TypeError(f"{name} is a KerasTensor, which a function cannot take. {cure}")
        if "RaggedTensor" in kinds:
            return TypeError(f"{name} must be dense. Pad it with {name}.to_tensor().")
        if "Tracer" in kinds:
            return TypeError(
                f"{name} is a JAX tracer, but another argument, or Keras' back end, is "
                "TensorFlow's. Give all arrays in one framework."
            )
        kind = TypeError if isinstance(error, TypeError) else ValueError
        return kind(f"{name} must be a dense array of numbers: {error}")

    def real(self, name: str, value: TensorLike, hint: str | None = None) -> Array:
        """As `dense`, for floats or integers."""
        array = self.dense(name, value, hint)
        if not (is_float(array) or is_integer(array)):
            raise TypeError(f"{name} must hold floats or integers, got {array.dtype.name}.")
        return array

    def in_one_precision(
        self, may_be_rounded: Collection[str] = (), **values: TensorLike
    ) -> dict[str, Array]:
        """Refuses 16 bits, as for boxes, in all but the arguments that `may_be_rounded`."""
        dtype = precision_of(*values.values())
        given = {name: self.real(name, x, dtype) for name, x in values.items()}
        for name, array in given.items():
            if name not in may_be_rounded:
                rounding.refuse(name, array)
        return {name: self.stock.cast(x, dtype) for name, x in given.items()}

    def map(self, name: str, value: TensorLike, rank: int = 4, cure: str = ONE_CALL_EACH) -> Array:
        """Integers and booleans become float32. `cure` is for a user who gave several maps."""
        return bytes_to_floats(self.stock, self.map_or_bytes(name, value, rank, cure))

    def map_or_bytes(
        self, name: str, value: TensorLike, rank: int = 4, cure: str = ONE_CALL_EACH
    ) -> Array:
        """As `map`, but leaves `BYTES` as they are."""
        if is_several_maps(value, rank):
            raise TypeError(
                f"{name} must be one tensor, got a {type(value).__name__} of {len(value)} maps. "
                + cure
            )
        array = self.dense(name, value)
        if is_float(array) or array.dtype.name in BYTES:
            return array
        return self.stock.cast(self.real(name, array), "float32")

    def positions(self, name: str, value: TensorLike, values: Array) -> Array:
        """Converts to the precision in which an op on `values` computes."""
        dtype = precision_of(values)
        return self.stock.cast(self.real(name, value, dtype), dtype)

    def indices(self, name: str, value: TensorLike | None) -> list[Array]:
        """Returns an optional integer input as the native ops take it: a list of none or one."""
        if value is None:
            return []
        array = self.real(name, value, "int64")
        if is_float(array):
            raise TypeError(f"{name} must be int32 or int64, got {array.dtype.name}.")
        return [array if array.dtype.name == "int32" else self.stock.cast(array, "int64")]

    def sides(
        self, name: str, value: TensorLike, counts: Sequence[int], meaning: str
    ) -> list[Size]:
        """Reads the size of a result, which is one of `counts` numbers. A side may be an array."""
        value = listed_if_shape(value)
        if isinstance(value, list | tuple):
            if any(side is None for side in value):
                raise ValueError(
                    f"{name} has an unknown side, got {value}. Pass tf.shape(images)[1:3]. In a "
                    "Functional model, compute that in a layer of your own."
                )
            found = [self._side(name, side) for side in value]
        else:
            (size,) = self.indices(name, [] if value is None else value)
            if len(counts) == 1 and shape_of(size).fits(counts):
                size = self.stock.with_shape(name, size, counts)
            shape = shape_of(size)
            if shape.rank != 1 or not shape.is_known:
                raise ValueError(f"{name} must be {meaning}, got shape {shape}.")
            known = self.stock.known_value(size)
            # LiteRT cannot cut int64.
            narrow = self.stock.cast(size, "int32") if known is None else known.tolist()
            found = [narrow[axis] for axis in range(shape[0])]
        if len(found) not in counts:
            raise ValueError(f"{name} must be {meaning}, got {len(found)} numbers.")
        if any(is_known(side) and not 0 <= side < 2**31 for side in found):
            raise ValueError(f"{name} must not be negative, and must fit in 32 bits, got {found}.")
        return found

    def _side(self, name: str, value: TensorLike) -> Size:
        if self.stock.is_symbolic_size(value):
            return value
        if isinstance(value, numbers.Number | str):
            return arguments.integer(name, value)
        (side,) = self.indices(name, value)
        if shape_of(side).rank:
            raise ValueError(f"Each side of {name} must be one number, got shape {side.shape}.")
        if shape_of(side).rank is None:
            side = self.stock.with_shape(name, side, [])
        known = self.stock.known_value(side)
        return self.stock.cast(side, "int32") if known is None else int(known)

    def canvas(self, sides: Sequence[Size]) -> Array:
        """Returns an empty array, from whose shape an op reads the size of its result."""
        return self.stock.full([*sides, 0], 0)


def precision_of(*values: TensorLike) -> str:
    """Returns the type of positions and sums for these arrays, and for numbers beside them."""
    return "float64" if "float64" in map(type_of, values) else "float32"


def bytes_to_floats(stock: Stock, maps: Any) -> Any:
    return each(lambda x: stock.cast(x, "float32") if x.dtype.name in BYTES else x, maps)


def is_several_maps(value: TensorLike, rank: int = 4) -> bool:
    """Tells a pyramid from a list that spells out one map, or that holds the images of a batch."""
    if not isinstance(value, list | tuple | Mapping):
        return False
    items = value.values() if isinstance(value, Mapping) else value
    return any(len(shape_of(x)) >= rank for x in items if hasattr(x, "shape"))


def listed_if_shape(value: Any) -> Any:
    """Lets a size be given as a slice of a tensor's shape, which TensorFlow has a class for."""
    return value.as_list() if hasattr(value, "as_list") else value


def _leaves(value: Any) -> list[Any]:
    if not isinstance(value, list | tuple | Mapping):
        return [value]
    items = value.values() if isinstance(value, Mapping) else value
    return [leaf for item in items for leaf in _leaves(item)]
