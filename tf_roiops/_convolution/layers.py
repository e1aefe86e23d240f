"""A deformable stand-in for `keras.layers.Conv2D`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from tf_roiops._convolution.functions import BORDERS, FOREIGN_KERNEL, deform_conv2d
from tf_roiops._core import arguments, channels
from tf_roiops._core.arguments import Pair
from tf_roiops._core.layer import OpLayer, refuse_several_shapes, register
from tf_roiops._core.shapes import ShapeLike, listed, shape_of
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._core.window import Padding, read_padding, stops, window_attributes

# Arguments that hold a Keras object, and the module that reads and writes each.
_OBJECTS = {
    "activation": keras.activations,
    "offset_activation": keras.activations,
    "kernel_initializer": keras.initializers,
    "bias_initializer": keras.initializers,
    "kernel_regularizer": keras.regularizers,
    "bias_regularizer": keras.regularizers,
    "activity_regularizer": keras.regularizers,
    "kernel_constraint": keras.constraints,
    "bias_constraint": keras.constraints,
}


@register
class DeformConv2D(OpLayer):
    """Deformable convolution with the arguments, defaults and kernel layout of `Conv2D`.

    The layer predicts its offsets with a convolution of the same geometry, which starts at zero. So
    a new layer equals `Conv2D` or, if it is modulated, gives half of what that kernel would. The
    predictor gives all the (y, x) offsets, and then all the modulation logits. The weights are the
    kernel, the bias, the predictor's kernel and the predictor's bias.

    The predictor reads all channels, whatever `groups` is, and learns at the rate of the other
    weights. Normalise the layer's input, or the offsets will grow too fast.

    Args:
        filters: The number of output channels.
        kernel_size: The size of the kernel, as an int or `(y, x)`.
        strides: The step between outputs, as an int or `(y, x)`.
        padding: "valid", "same", an int, `(y, x)` or `((top, bottom), (left, right))`.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        dilation_rate: The step between taps, as an int or `(y, x)`.
        groups: The number of groups of channels that are convolved separately.
        activation: The function that is applied to the result.
        use_bias: Whether to add a bias.
        kernel_initializer: The initializer of the kernel, as for `Conv2D`.
        bias_initializer: The initializer of the bias, as for `Conv2D`.
        kernel_regularizer: The regularizer of the kernel, as for `Conv2D`.
        bias_regularizer: The regularizer of the bias, as for `Conv2D`.
        activity_regularizer: The regularizer of the output, as for `Conv2D`.
        kernel_constraint: The constraint of the kernel, as for `Conv2D`.
        bias_constraint: The constraint of the bias, as for `Conv2D`.
        offset_groups: The number of equal groups of input channels that have offsets of their own.
        modulated: Whether each sample is also scaled by a predicted sigmoid, as in DCNv2.
        predict_offsets: If False, you pass the offsets in the call. Their shape then takes the
            place of `offset_groups`, and `modulated` only makes `modulation` required.
        border: With "zeros", the map is surrounded by zeros. Use "mxnet_v1" only for weights from
            MXNet's unmodulated convolution.
        offset_activation: A function that is applied to the predicted offsets, but not to the
            modulation. It is any Keras activation or a callable, which must be registered if the
            model is to be saved.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `inputs`: A feature map of shape `[batch, height, width, channels]`.
        - `offsets`: Only with `predict_offsets=False`: `[batch, output height, output width, offset
          groups * taps * 2]`, in pixels. Each pair is **(y, x)**. The taps are in row-major order,
          and the offset groups share the channels equally.
        - `modulation`: Only with `predict_offsets=False`: the `mask` of `tf_roiops.deform_conv2d`.

    Output:
        `[batch, output height, output width, filters]`.

    Examples:
        >>> DeformConv2D(16, 3, padding="same", modulated=True)(tf.ones([2, 9, 9, 8])).shape
        TensorShape([2, 9, 9, 16])
    """

    def __init__(
        self,
        filters: int,
        kernel_size: Pair,
        strides: Pair = (1, 1),
        padding: Padding = "valid",
        data_format: str | None = None,
        dilation_rate: Pair = (1, 1),
        groups: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        *,
        offset_groups: int = 1,
        modulated: bool = False,
        predict_offsets: bool = True,
        border: str = "zeros",
        offset_activation: Any = None,
        **kwargs: Any,
    ) -> None:
        channels_first = arguments.is_channels_first(
            data_format or keras.config.image_data_format()
        )
        counts = {
            "filters": arguments.integer("filters", filters),
            "kernel_size": arguments.pair("kernel_size", kernel_size),
            "strides": arguments.pair("strides", strides),
            "dilation_rate": arguments.pair("dilation_rate", dilation_rate),
            "groups": arguments.integer("groups", groups),
            "offset_groups": arguments.integer("offset_groups", offset_groups),
        }
        for name, size in counts.items():
            if min(listed(size)) < 1:
                raise ValueError(f"{name} must be at least 1, got {size}.")
        if filters % groups:
            raise ValueError(f"filters must be a multiple of groups={groups}, got {filters}.")
        options = {
            **counts,
            "padding": read_padding(padding),
            "data_format": "channels_first" if channels_first else "channels_last",
            "use_bias": arguments.flag("use_bias", use_bias),
            "modulated": arguments.flag("modulated", modulated),
            "predict_offsets": arguments.flag("predict_offsets", predict_offsets),
            "border": arguments.choice("border", border, BORDERS),
        }
        super().__init__(options, **kwargs)
        self._channels_first = channels_first
        self._samples = offset_groups * self.kernel_size[0] * self.kernel_size[1]
        self.activation = keras.activations.get(activation)
        self.offset_activation = keras.activations.get(offset_activation)
        if not predict_offsets and self.offset_activation is not keras.activations.linear:
            raise ValueError(
                "offset_activation applies to predicted offsets. With predict_offsets=False, apply "
                "it to the offsets that you give."
            )
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.activity_regularizer = keras.regularizers.get(activity_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        self.bias_constraint = keras.constraints.get(bias_constraint)
        # The op has limits of its own, which should also fail here and not at the first call.
        self.compute_output_shape(None)

    def build(self, inputs_shape: ShapeLike) -> None:
        refuse_several_shapes("features", inputs_shape)
        axis = 1 if self._channels_first else -1
        channels = inputs_shape[axis] if len(inputs_shape) == 4 else None
        if channels is None or channels % self.groups or channels % self.offset_groups:
            raise ValueError(
                "DeformConv2D needs features of rank 4 whose channels are known and a multiple of "
                f"groups={self.groups} and offset_groups={self.offset_groups}, got {inputs_shape}."
            )
        self.input_spec = keras.layers.InputSpec(ndim=4, axes={axis: channels})
        self.kernel = self.add_weight(
            name="kernel",
            shape=(*self.kernel_size, channels // self.groups, self.filters),
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )
        self.bias = None
        if self.use_bias:
            self.bias = self.add_weight(
                name="bias",
                shape=(self.filters,),
                initializer=self.bias_initializer,
                regularizer=self.bias_regularizer,
                constraint=self.bias_constraint,
            )
        if self.predict_offsets:
            outputs = self._samples * (3 if self.modulated else 2)
            self.predictor_kernel = self.add_weight(
                name="predictor_kernel",
                shape=(*self.kernel_size, channels, outputs),
                initializer="zeros",
            )
            self.predictor_bias = self.add_weight(
                name="predictor_bias", shape=(outputs,), initializer="zeros"
            )

    def call(
        self,
        inputs: TensorLike,
        offsets: TensorLike | None = None,
        modulation: TensorLike | None = None,
    ) -> Array:
        read = self._read
        features = self._channels_last("features", self._cast("features", inputs))
        if self.predict_offsets:
            if offsets is not None or modulation is not None:
                raise ValueError("To pass offsets or modulation, set predict_offsets=False.")
            offsets, modulation = self._predict(features)
            offsets = self.offset_activation(read.positions("offsets", offsets, features))
        elif offsets is None:
            raise ValueError("With predict_offsets=False, call the layer as layer(x, offsets).")
        elif self.modulated and modulation is None:
            raise ValueError("With modulated=True, call it as layer(x, offsets, modulation).")
        else:
            offsets = self._channels_last("offsets", read.positions("offsets", offsets, features))
            if modulation is not None:
                modulation = self._channels_last(
                    "modulation", read.positions("modulation", modulation, features)
                )
        outputs = self._convolve(features, offsets, self.kernel, modulation)
        if self.bias is not None:
            outputs = outputs + self._weight(self.bias, outputs)
        if self._channels_first:
            outputs = channels.to_front(outputs, -3)
        return self.activation(outputs)

    def _channels_last(self, name: str, tensor: Array) -> Array:
        """On a CPU, the predictor's convolution takes no other format."""
        return channels.map_to_back(name, tensor) if self._channels_first else tensor

    def _convolve(self, *operands: TensorLike | None) -> Array:
        window = self._options("strides", "padding", "border")
        return deform_conv2d(*operands, **window, dilations=self.dilation_rate)

    def _weight(self, variable: Any, like: Array) -> Array:
        return self._stock.cast(self._stock.convert(variable), like.dtype.name)

    def _predict(self, features: Array) -> tuple[Array, Array | None]:
        kernel, bias = (
            self._weight(x, features) for x in (self.predictor_kernel, self.predictor_bias)
        )
        window = window_attributes(self.strides, self.padding, self.dilation_rate)
        if self.dilation_rate == (1, 1) and 0 not in shape_of(kernel):
            predicted = self._stock.convolve(features, kernel, bias, window)
        else:
            # TensorFlow's own CPU kernels may have no gradient for a dilated convolution. On
            # whole pixels the two border rules agree.
            batch, *sides, _ = self._stock.sizes(features, 4)
            _, outputs = stops(self._stock, sides, self.kernel_size, **window)
            still = self._stock.full([batch, *outputs, 2 * math.prod(self.kernel_size)], 0.0)
            predicted = self._convolve(features, still, kernel) + bias
        if not self.modulated:
            return predicted, None
        offsets, logits = self._stock.split(predicted, [2 * self._samples, self._samples])
        return offsets, keras.activations.sigmoid(logits)

    def compute_output_shape(self, inputs_shape: ShapeLike | None) -> Any:
        def convolve(stand_in: Callable[..., Array]) -> Array:
            features = self._channels_last("features", stand_in(inputs_shape))
            kernel = stand_in([*self.kernel_size, None, self.filters])
            outputs = self._convolve(features, stand_in(), kernel)
            return channels.to_front(outputs, -3) if self._channels_first else outputs

        return self._traced(convolve)

    def set_weights(self, weights: Sequence[Any]) -> None:
        for own, given in zip(self.weights, weights, strict=False):
            shape, wanted = tuple(np.shape(given)), tuple(own.shape)
            if shape != wanted and len(shape) == 4 and (*shape[2:], shape[1], shape[0]) == wanted:
                raise ValueError(
                    f"{own.name} must have shape {wanted}, got {shape}. {FOREIGN_KERNEL}"
                )
        super().set_weights(weights)

    def get_config(self) -> dict[str, Any]:
        objects = {name: module.serialize(getattr(self, name)) for name, module in _OBJECTS.items()}
        return {**super().get_config(), **objects}
