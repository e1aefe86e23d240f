"""Marks that pass through the converter, and are taken out of the file afterwards.

The converter drops Identity nodes and may rename others. So a tensor is marked by taking its
maximum with a number that is below any in a model.
"""

import functools
from collections.abc import Collection
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roiops._tensorflow.exporting.graphs import Body, Node
from tf_roiops._tensorflow.litert.flatbuffer import File, Tensor
from tf_roiops._tensorflow.twins import POSITION_MARK

_POSITION = np.float32(-3.3912e38)
_BARRIERS = {
    tf.float32: np.float32(-3.3934e38),
    tf.int32: np.int32(tf.int32.min + 7),
    tf.int64: np.int64(tf.int64.min + 7),
}


def mark_positions(body: Body, node: Node) -> None:
    is_mark = node.op == "Identity" and POSITION_MARK in node.name.rpartition("/")[2]
    if is_mark and node.attr["T"].type == tf.float32:
        body.replace(node, lambda x: tf.maximum(x, _POSITION))


def pin_transposes(body: Body, node: Node) -> None:
    """When the converter merges a loop's transpose with a neighbour, it moves the order of axes.

    That order is one constant for the whole graph, which the transposes after the loop then lack.
    """
    if node.op != "Transpose" or not body.is_nested:
        return
    if (barrier := _BARRIERS.get(tf.as_dtype(node.attr["T"].type))) is not None:
        pin = functools.partial(tf.maximum, y=barrier)
        body.replace(node, lambda x, order: pin(tf.transpose(pin(x), order)))


def remove(file: File) -> list[Tensor]:
    """Returns the tensors that were marked as positions."""
    _remove(file, _BARRIERS.values())
    return _remove(file, [_POSITION])


def _remove(file: File, numbers: Collection[Any]) -> list[Tensor]:
    patterns = {x.tobytes() for x in numbers}
    origins: dict[Tensor, Tensor] = {}
    marked = []
    for op in file.ops():
        op.stored.inputs = [origins.get(x, x)[1] for x in op.inputs]
        given = [x for x in op.inputs if op.kind == "MAXIMUM" and not _is_one_of(file, x, patterns)]
        if len(given) == 1:
            marked.append(source := origins.get(given[0], given[0]))
            (result,) = op.outputs
            operators = file.model.subgraphs[result[0]].operators
            if result in file.ends(result[0])[1]:
                operators[operators.index(op.stored)] = file.new_op("CAST", 1, source, result)
            else:
                origins[result] = source
                operators.remove(op.stored)
    return marked


def _is_one_of(file: File, tensor: Tensor, patterns: set[bytes]) -> bool:
    data = file.model.buffers[file.tensor(tensor).buffer].data
    stored = b"" if data is None else bytes(data)
    return any(stored and stored == x * (len(stored) // len(x)) for x in patterns)
