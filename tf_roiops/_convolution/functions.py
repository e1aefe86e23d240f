"""Deformable convolution, and its sampled columns."""

from tf_roiops._convolution import vectorizing
from tf_roiops._core import arguments
from tf_roiops._core.arguments import Pair
from tf_roiops._core.batches import all_but
from tf_roiops._core.misfits import Misfit, misplaced_channels
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.reading import Reader
from tf_roiops._core.specs import Attributes, Inputs
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._core.window import Padding, window_attributes

BORDERS = ("zeros", "mxnet_v1")

_MISPLACED = misplaced_channels(
    ["offsets", "mask"], ["features", "offsets", "mask"], ["features"], ["mask"], ["offsets"]
)
FOREIGN_KERNEL = (
    "The kernel seems to be [outputs, inputs, height, width], as in PyTorch: rearrange it with "
    "tf_roiops.porting.conv_kernel."
)
_OUTPUTS_FIRST = {"filters": (2, 3, 1, 0)}
_CONVOLUTION = NativeOp(
    "RoiopsDeformConv2D",
    layer="DeformConv2D",
    vectorize=vectorizing.as_images_or_groups,
    batched=all_but("filters"),
    misfits=[
        Misfit(_OUTPUTS_FIRST, FOREIGN_KERNEL),
        *_MISPLACED,
        *(Misfit({**x.orders, **_OUTPUTS_FIRST}, f"{x.cure} {FOREIGN_KERNEL}") for x in _MISPLACED),
    ],
)
_COLUMNS = NativeOp(
    "RoiopsDeformIm2col",
    layer="DeformConv2D",
    vectorize=vectorizing.as_images_or_groups,
    misfits=_MISPLACED,
)


def deform_conv2d(
    features: TensorLike,
    offsets: TensorLike,
    filters: TensorLike,
    mask: TensorLike | None = None,
    *,
    strides: Pair = 1,
    padding: Padding = "SAME",
    dilations: Pair = 1,
    border: str = "zeros",
    data_format: str = "channels_last",
    name: str | None = None,
) -> Array:
    """Convolves with every tap of the kernel moved by an offset and scaled by a mask.

    This is deformable convolution (Dai et al., 2017), and with a mask it is DCNv2 (Zhu et al.,
    2019). With zero offsets and no mask, it equals `tf.nn.conv2d`. All four tensors have gradients.

    Args:
        features: `[batch, height, width, channels]`. Integers are taken as float32.
        offsets: `[batch, output height, output width, offset groups * taps * 2]`, in pixels. Each
            pair is **(y, x)**. The taps are in row-major order, and the offset groups share the
            channels equally.
        filters: `[kernel height, kernel width, channels / groups, outputs]` in either data format.
            It is cast to the type of `features`.
        mask: `[batch, output height, output width, offset groups * taps]`. Each sample is
            multiplied by its value, with no sigmoid.
        strides: The step between outputs, as an int or `(y, x)`.
        padding: "SAME", "VALID", an int, `(y, x)` or `((top, bottom), (left, right))`.
        dilations: The step between taps, as an int or `(y, x)`.
        border: With "zeros", the map is surrounded by zeros. Use "mxnet_v1" only for weights from
            MXNet's unmodulated convolution.
        data_format: "channels_last" or "channels_first", for every tensor except the filters.
        name: A name for the op.

    Returns:
        `[batch, output height, output width, outputs]` in the type of `features`.

    Examples:
        >>> ramp = tf.range(4.0)[None, None, :, None]
        >>> half_a_pixel_right = tf.tile([[[[0.0, 0.5]]]], [1, 1, 4, 1])
        >>> moved = deform_conv2d(ramp, half_a_pixel_right, tf.ones([1, 1, 1, 1]))
        >>> moved[0, 0, :, 0].numpy().tolist()
        [0.5, 1.5, 2.5, 1.5]
    """
    read = _CONVOLUTION.reader(features, offsets, filters, mask)
    inputs = _inputs(read, features, offsets, mask)
    dtype = inputs["features"].dtype.name
    inputs["filters"] = read.stock.cast(read.real("filters", filters, dtype), dtype)
    return _CONVOLUTION(inputs, _window(strides, padding, dilations, border, data_format), name)


def deform_im2col(
    features: TensorLike,
    offsets: TensorLike,
    kernel_size: Pair,
    mask: TensorLike | None = None,
    *,
    strides: Pair = 1,
    padding: Padding = "SAME",
    dilations: Pair = 1,
    border: str = "zeros",
    data_format: str = "channels_last",
    name: str | None = None,
) -> Array:
    """Returns the samples that `deform_conv2d` multiplies by its filters.

    Args:
        features: A feature map of shape `[batch, height, width, channels]`.
        offsets: `[batch, output height, output width, offset groups * taps * 2]`, in pixels. Each
            pair is **(y, x)**. The taps are in row-major order, and the offset groups share the
            channels equally.
        kernel_size: The size of the kernel, as an int or `(y, x)`.
        mask: `[batch, output height, output width, offset groups * taps]`. Each sample is
            multiplied by its value, with no sigmoid.
        strides: The step between outputs, as an int or `(y, x)`.
        padding: "SAME", "VALID", an int, `(y, x)` or `((top, bottom), (left, right))`.
        dilations: The step between taps, as an int or `(y, x)`.
        border: With "zeros", the map is surrounded by zeros. Use "mxnet_v1" only for weights from
            MXNet's unmodulated convolution.
        data_format: "channels_last" or "channels_first", for every tensor except the filters.
        name: A name for the op.

    Returns:
        `[batch, output height, output width, taps *
        channels]`, ordered as by `tf.image.extract_patches`. With channels first it is `[batch,
        channels * taps, output height, output
        width]`, with taps varying fastest as in PyTorch's `unfold`.

    Examples:
        >>> deform_im2col(tf.ones([1, 5, 5, 8]), tf.zeros([1, 3, 3, 18]), 3, padding="VALID").shape
        TensorShape([1, 3, 3, 72])
    """
    read = _COLUMNS.reader(features, offsets, mask)
    inputs = _inputs(read, features, offsets, mask)
    attributes = _window(strides, padding, dilations, border, data_format)
    attributes["kernel_size"] = arguments.pair("kernel_size", kernel_size)
    return _COLUMNS(inputs, attributes, name)


def _inputs(
    read: Reader, features: TensorLike, offsets: TensorLike, mask: TensorLike | None
) -> Inputs:
    image = read.map("features", features)
    return {
        "features": image,
        "offsets": read.positions("offsets", offsets, image),
        "mask": [] if mask is None else [read.positions("mask", mask, image)],
    }


def _window(
    strides: Pair, padding: Padding, dilations: Pair, border: str, data_format: str
) -> Attributes:
    return {
        **window_attributes(strides, padding, dilations),
        "border": arguments.choice("border", border, BORDERS),
        "channels_first": arguments.is_channels_first(data_format),
    }
