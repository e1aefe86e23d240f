"""Reads a map at given positions: from a grid, or from a flow."""

from tf_roiops._core import arguments, rounding
from tf_roiops._core.misfits import Misfit, misplaced_channels
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.shapes import shape_of
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._core.vectorizing import as_more_images

_GRID_SAMPLE = NativeOp(
    "RoiopsGridSample",
    layer="GridSample",
    vectorize=as_more_images,
    misfits=[Misfit({"grid": (1, 2, 0)}, "Its coordinates go last, in either data_format.")],
)
_WARP = NativeOp(
    "RoiopsDenseImageWarp",
    layer="DenseImageWarp",
    vectorize=as_more_images,
    misfits=misplaced_channels(["flow"], ["image", "flow"], ["image"]),
)


def grid_sample(
    features: TensorLike,
    grid: TensorLike,
    *,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    coordinates: str = "normalized",
    data_format: str = "channels_last",
    name: str | None = None,
) -> Array:
    """Interpolates images or volumes at the points of a grid, as PyTorch's `grid_sample` does.

    Gradients reach `features` and `grid`. A coordinate that is not finite gives NaN in its own
    output.

    Args:
        features: `[batch, height, width, channels]`, or `[batch, depth, height, width, channels]`.
            Integers and booleans are taken as float32.
        grid: `[batch, ..., 2]` as **(x, y)**, or `[batch, ..., 3]` as (x, y, z), with one or more
            axes in the middle.
        mode: "bilinear", "nearest" or, for images, "bicubic".
        padding_mode: What lies off the map: "zeros", "border" or "reflection".
        align_corners: If True, -1 and 1 are the centres of the outermost pixels. If False, they are
            the outer edges of those pixels.
        coordinates: "normalized" coordinates run from -1 to 1. With "pixels", the centre of pixel i
            is at i.
        data_format: "channels_last" or "channels_first", for `features` and the result.
        name: A name for the op.

    Returns:
        `[batch, ..., channels]` in the type of `features`.

    Examples:
        >>> ramp = tf.tile(tf.range(4.0)[None, None, :, None], [1, 4, 1, 1])
        >>> grid_sample(ramp, [[[0, 0], [0.75, 0], [1, 0]]])[0, :, 0].numpy().tolist()
        [1.5, 3.0, 1.5]
    """
    attributes = {
        "channels_first": arguments.is_channels_first(data_format),
        "mode": arguments.choice("mode", mode, ("bilinear", "nearest", "bicubic")),
        "padding_mode": arguments.choice(
            "padding_mode", padding_mode, ("zeros", "border", "reflection")
        ),
        "align_corners": arguments.flag("align_corners", align_corners),
        "coordinates": arguments.choice("coordinates", coordinates, ("normalized", "pixels")),
    }
    read = _GRID_SAMPLE.reader(features, grid)
    points = read.real("grid", grid, "float64")
    # A list of tensors of rank 4 may be a batch of volumes.
    image = read.map_or_bytes("features", features, 4 + (shape_of(points)[-1:] == (3,)))
    sides = shape_of(image)[2:] if attributes["channels_first"] else shape_of(image)[1:-1]
    span = 1 if attributes["coordinates"] == "pixels" else 2
    rounding.refuse_unless_small("grid", points, sides if sides.rank else [None], span)
    inputs = {"features": image, "grid": read.positions("grid", points, image)}
    return _GRID_SAMPLE(inputs, attributes, name)


def dense_image_warp(
    image: TensorLike,
    flow: TensorLike,
    *,
    data_format: str = "channels_last",
    name: str | None = None,
) -> Array:
    """Moves each pixel along a flow, as TensorFlow Addons' function of this name did.

    `output[b, y, x]` is the image at `(y - flow[b, y, x, 0], x - flow[b, y, x, 1])`: bilinear, and
    held at the border. Note the **(y, x)** order and the minus sign. Gradients reach both tensors.

    Args:
        image: `[batch, height, width, channels]`. Integers and booleans are taken as float32.
        flow: `[batch, height, width, 2]`, in pixels.
        data_format: "channels_last" or "channels_first", for both tensors and the result.
        name: A name for the op.

    Returns:
        The warped image, in the shape of `image`.

    Examples:
        >>> ramp = tf.range(4.0)[None, None, :, None]
        >>> flow = tf.tile([[[[0, 0.5]]]], [1, 1, 4, 1])
        >>> dense_image_warp(ramp, flow)[0, 0, :, 0].numpy().tolist()
        [0.0, 0.5, 1.5, 2.5]
    """
    attributes = {"channels_first": arguments.is_channels_first(data_format)}
    read = _WARP.reader(image, flow)
    pixels = read.map_or_bytes("image", image)
    moves = read.positions("flow", flow, pixels)
    return _WARP({"image": pixels, "flow": moves}, attributes, name)
