"""The options of a sliding window, and where it stops: see cc/core/window.h."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from tf_roiops._core import arguments
from tf_roiops._core.arguments import Pair
from tf_roiops._core.specs import Attributes
from tf_roiops._core.stock import Size, Stock

Padding: TypeAlias = str | int | Sequence[Pair]


def read_padding(padding: Padding) -> str | list[list[int]]:
    """Returns "same", "valid" or [[top, bottom], [left, right]]."""
    if isinstance(padding, str):
        return arguments.choice("padding", padding, ("same", "valid"))
    axes: Any = padding if hasattr(padding, "__len__") else [padding, padding]
    if len(axes) != 2:
        raise ValueError(
            'padding must be "SAME", "VALID", an integer, (y, x) or '
            f"((top, bottom), (left, right)), got {padding!r}."
        )
    return [arguments.pair("padding", axis) for axis in axes]


def window_attributes(strides: Pair, padding: Padding, dilations: Pair) -> Attributes:
    pads = read_padding(padding)
    return {
        "strides": arguments.pair("strides", strides),
        "dilations": arguments.pair("dilations", dilations),
        "padding": pads.upper() if isinstance(pads, str) else "EXPLICIT",
        "explicit_padding": [0] * 4 if isinstance(pads, str) else [*pads[0], *pads[1]],
    }


def stops(
    stock: Stock,
    sides: Sequence[Size],
    kernel_size: Sequence[Size],
    strides: Sequence[int],
    dilations: Sequence[int],
    padding: str,
    explicit_padding: Sequence[int],
) -> tuple[list[Size], list[Size]]:
    """Returns, for y and x, the padding before the map and the number of outputs."""
    pads, outputs, at_least = [], [], stock.at_least
    for axis, (side, stride) in enumerate(zip(sides, strides, strict=True)):
        reach = (kernel_size[axis] - 1) * dilations[axis] + 1
        before, after = explicit_padding[2 * axis : 2 * axis + 2]
        if padding == "SAME":
            outputs.append((side + stride - 1) // stride)
            before = at_least((outputs[axis] - 1) * stride + reach - side, 0) // 2
        else:
            outputs.append(at_least(side + before + after - reach + stride, 0) // stride)
        pads.append(before)
    return pads, outputs
