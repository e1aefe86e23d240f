"""Calls the raw TensorFlow ops, as a SavedModel can: past every check that Python makes."""

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from tf_roiops._tensorflow import library


def run(call):
    """Takes a `native.calls.Call`, and returns a list of arrays."""
    arguments = dict(call.attributes)
    for argument in op_def_registry.get(call.op).input_arg:
        given = [tf.constant(x.values) for x in call.inputs if x.name == argument.name]
        is_list = argument.number_attr or argument.type_list_attr
        arguments[argument.name] = given if is_list else given[0]
    if wanted := arguments.get("with_respect_to"):
        arguments["Tgradients"] = [x.dtype for k in wanted for x in call.inputs if x.name == k]
    with tf.device("CPU:0"):
        results = getattr(library.ops, call.op)(**arguments)
    return [result.numpy() for result in tf.nest.flatten(results)]
