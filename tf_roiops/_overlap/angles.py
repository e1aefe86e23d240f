"""The direction of a rotated box."""

import math

from tf_roiops._core.stock import Array, stock_for


def cosine_and_sine(angle: Array, clockwise: bool, angle_unit: str) -> tuple[Array, Array]:
    """Of the rotation from the x axis towards the y axis."""
    stock, rotation = stock_for(angle), angle if clockwise else -angle
    if angle_unit == "radians":
        return stock.cos(rotation), stock.sin(rotation)
    # Whole quarter turns are taken out first, so that 90 degrees is exact.
    quarters = stock.round(stock.stop_gradient(rotation) / 90)
    rest = (rotation - 90 * quarters) * (math.pi / 180)
    quarters -= 4 * stock.round(quarters / 4)
    straight, aslant = 1 - abs(quarters), quarters * (2 - abs(quarters))
    cosine, sine = stock.cos(rest), stock.sin(rest)
    return cosine * straight - sine * aslant, sine * straight + cosine * aslant
