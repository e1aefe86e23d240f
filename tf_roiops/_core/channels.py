"""Moves channels with stock ops. A native op moves them itself, if it has `channels_first`."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_roiops._core.specs import Spec


def to_back(tensor: tf.Tensor, axis: int) -> tf.Tensor:
    return _roll_axes(tensor, axis, -1)


def to_front(tensor: tf.Tensor, axis: int) -> tf.Tensor:
    return _roll_axes(tensor, axis, 1)


def _roll_axes(tensor: tf.Tensor, first: int, shift: int) -> tf.Tensor:
    if tensor.shape.rank is None:
        axes = tf.range(tf.rank(tensor))
        rolled = tf.roll(axes[first:], shift, 0)
        return tf.transpose(tensor, tf.concat([axes[:first], rolled], 0))
    source, destination = (first, -1) if shift < 0 else (-1, first)
    if tensor.shape[source] == 1:
        # tf2onnx would make this transpose a reshape, and may then give the result an extra axis.
        place = destination % tensor.shape.rank
        return tf.expand_dims(tf.squeeze(tensor, [source]), place)
    axes = list(range(tensor.shape.rank))
    return tf.transpose(tensor, axes[:first] + axes[first:][-shift:] + axes[first:][:-shift])


def around(
    spec: Spec, twin: Callable[..., Any], output_to_front: Callable[..., tf.Tensor] | None
) -> Callable[..., Any]:
    """Gives `channels_first` to a twin that has its channels last, and may return None."""

    def in_either_format(*leading: Any, channels_first: bool = False, **arguments: Any) -> Any:
        if not channels_first:
            return twin(*leading, **arguments)
        for name in spec.inputs:
            if axis := spec.channel_axis(name):
                moved = [to_back(x, axis) for x in tf.nest.flatten(arguments[name])]
                arguments[name] = tf.nest.pack_sequence_as(arguments[name], moved)
        output = twin(*leading, **arguments)
        if output is None:
            return None
        if output_to_front:
            return output_to_front(output, **arguments)
        return to_front(output, spec.channel_axis(spec.output))

    return in_either_format
