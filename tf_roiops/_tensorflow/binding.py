"""Calls the native ops, and gives TensorFlow their gradients and their rules for vectorising."""

import functools
from typing import Any

import tensorflow as tf

from tf_roiops._core import gradients
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.shapes import listed
from tf_roiops._core.specs import Attributes, Call, Inputs, Spec
from tf_roiops._core.stock import stock_of
from tf_roiops._core.vectorizing import CannotVectorize, Loop, Looped
from tf_roiops._tensorflow import devices, forms, library, nodes
from tf_roiops._tensorflow.eager import BoundedKernels
from tf_roiops._tensorflow.portable import is_portable

# For each op that computes a result.
KERNELS: dict[str, BoundedKernels] = {}


def register() -> None:
    """Call it once, when every family has declared its ops."""
    for name, (_, its_forms) in forms.by_name().items():
        KERNELS[name] = BoundedKernels(getattr(library.ops, name), its_forms.restate)
    for op in NativeOp.BY_NAME.values():
        spec = op.spec
        for name in filter(None, [*spec.forward_ops, spec.gradient_op, spec.tangent_op]):
            if spec.gradient_op:
                tf.RegisterGradient(name)(functools.partial(_pull_back, spec))
            else:
                tf.no_gradient(name)
            _register_for_vectorized_map(name, op)


# AutoGraph cannot read the source of a loaded op's wrapper, and would warn of it.
@tf.autograph.experimental.do_not_convert
def call(op: NativeOp, inputs: Inputs, attributes: Attributes, name: str | None) -> tf.Tensor:
    given = Call(op.spec, inputs, attributes)
    if is_portable():
        return forms.as_twin(given, name)
    devices.warn_once_of_shortcoming()
    try:
        return KERNELS[given.op](inputs, attributes, name)
    except (tf.errors.InvalidArgumentError, ValueError):
        # Eager calls skip the checks of shapes and options. With them, a mistake is the same
        # ValueError as under tracing, and names a likely cure.
        op.plan(inputs, attributes)
        raise


def run(given: Call) -> Any:
    native = functools.partial(getattr(library.ops, given.op), **given.inputs, **given.attributes)
    if not given.gradients:
        return native()
    types = [x.dtype for name in given.gradients for x in listed(given.inputs[name])]
    return given.by_name(native(with_respect_to=given.gradients, Tgradients=types))


def _pull_back(spec: Spec, node: tf.Operation, *upstream: tf.Tensor) -> list[tf.Tensor | None]:
    places = nodes.read(spec, node, range(len(node.inputs)))
    given = places._replace(inputs=tf.nest.map_structure(node.inputs.__getitem__, places.inputs))
    # A gradient tape says which inputs it has no use for.
    unwanted = set(getattr(node, "skip_input_indices", None) or ())
    wanted = [name for name, place in places.inputs.items() if set(listed(place)) - unwanted]
    dense = list(map(tf.convert_to_tensor, upstream))
    found = gradients.pull_back(
        stock_of("tensorflow"),
        given,
        wanted,
        given.by_name(dense) if given.gradients else dense[0],
        forms.second_derivatives,
    )
    in_order: list[tf.Tensor | None] = [None] * len(node.inputs)
    for name, gradient in found.items():
        for place, part in zip(listed(places.inputs[name]), listed(gradient), strict=True):
            in_order[place] = part
    return in_order


def _register_for_vectorized_map(name: str, op: NativeOp) -> None:
    try:  # TensorFlow's own ops register here too. There is no public way.
        from tensorflow.python.ops.parallel_for import pfor
    except ImportError:  # TensorFlow then runs the op once for each iteration.
        return

    @pfor.RegisterPFor(name)
    def convert(looped: Any) -> list[Any]:
        given = nodes.read(op.spec, looped.op, [Looped(x.t, x.is_stacked) for x in looped.inputs])
        length = looped.pfor.loop_len_vector
        known = tf.get_static_value(length)
        loop = Loop(stock_of("tensorflow"), length[0] if known is None else int(known[0]), given)
        try:
            results = op.vectorize(loop)
        except CannotVectorize as reason:
            raise pfor.ConversionNotImplementedError(str(reason)) from None
        in_order = [results[x] for x in given.gradients] if given.gradients else results
        return [pfor.wrap(tensor, True) for tensor in tf.nest.flatten(in_order)]
