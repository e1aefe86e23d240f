"""One primitive serves every op, gradient op and tangent op. A second stands for its derivative.

That derivative is linear in the inputs' changes. Reverse mode transposes it, which gives one call
of the gradient op for all inputs. Only forward mode ever evaluates it.
"""

import functools
from collections.abc import Sequence
from typing import Any, NoReturn

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from tf_roiops._core import gradients
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.shapes import listed
from tf_roiops._core.specs import Attributes, Call, Inputs, Role
from tf_roiops._core.stock import stock_of
from tf_roiops._core.vectorizing import CannotVectorize, Loop, Looped
from tf_roiops._jax import abstract, lowering
from tf_roiops._jax.signature import Signature, flat

_OP = Primitive("tf_roiops")
# Takes the call's arrays, and then a change for each array of the inputs that are `changed`.
_DERIVATIVE = Primitive("tf_roiops_derivative")
_OP.multiple_results = _DERIVATIVE.multiple_results = True


def call(op: NativeOp, inputs: Inputs, attributes: Attributes, name: str | None) -> Any:
    with jax.named_scope(name or op.spec.label):
        return run(Call(op.spec, inputs, attributes))


def run(given: Call) -> Any:
    signature, arrays = Signature.of(given)
    return signature.result(_OP.bind(*_varying_alike(arrays), signature=signature))


def _varying_alike(arrays: list[Any]) -> list[Any]:
    """Under `shard_map`, an array that all devices share must be marked as each device's own."""
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return arrays
    # The attribute moved in JAX 0.10.
    own = [
        getattr(getattr(x, "mat", x), "varying", None) or getattr(x, "vma", frozenset())
        for x in map(jax.typeof, arrays)
    ]
    lacking = (tuple(frozenset().union(*own) - axes) for axes in own)
    return [
        jax.lax.pcast(x, axes, to="varying") if axes else x
        for x, axes in zip(arrays, lacking, strict=True)
    ]


# Bounded, since options such as a size may differ in every call.
@functools.lru_cache(maxsize=256)
def _compiled(signature: Signature) -> Any:
    return jax.jit(functools.partial(_OP.bind, signature=signature))


@_OP.def_impl
def _run_eagerly(*arrays: Any, signature: Signature) -> Any:
    with jax.disable_jit(False):
        return _compiled(signature)(*arrays)


@_OP.def_abstract_eval
@_DERIVATIVE.def_abstract_eval
def _describe(*arrays: Any, signature: Signature, **_: Any) -> list[Any]:
    return abstract.results_of(signature, arrays[: len(signature.names)])


def _vectorize(arrays: Sequence[Any], axes: Sequence[int | None], signature: Signature) -> Any:
    looped = [
        Looped(x, False) if axis is None else Looped(jax.numpy.moveaxis(x, axis, 0), True)
        for x, axis in zip(arrays, axes, strict=True)
    ]
    stacked = [x.array for x in looped if x.is_stacked]

    def one_turn(own: list[Any]) -> Any:
        rest = iter(own)
        return run(signature.call([next(rest) if x.is_stacked else x.array for x in looped]))

    # A mistake should be reported with the shapes of one turn, which are those that the user gave.
    jax.eval_shape(one_turn, [jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for x in stacked])
    try:
        loop = Loop(stock_of("jax"), stacked[0].shape[0], signature.call(looped))
        result = signature.op.vectorize(loop)
    except CannotVectorize:
        result = jax.lax.map(one_turn, stacked)
    return (results := signature.results(result)), [0] * len(results)


def _differentiate(arrays: Sequence[Any], changes: Sequence[Any], signature: Signature) -> Any:
    results = _OP.bind(*arrays, signature=signature)
    roles, given = signature.op.spec.roles(dict(signature.attributes)), signature.named(changes)
    changed = tuple(
        name
        for name, value in given.items()
        if roles.get(name) is not Role.CONSTANT and not all(map(_is_zero, listed(value)))
    )
    if not changed:
        return results, [ad.Zero(jax.typeof(x).to_tangent_aval()) for x in results]
    dense = map(ad.instantiate_zeros, flat({name: given[name] for name in changed}))
    return results, _DERIVATIVE.bind(*arrays, *dense, signature=signature, changed=changed)


def _transpose(
    upstream: Sequence[Any], *values: Any, signature: Signature, changed: Sequence[str]
) -> list[Any]:
    count = len(signature.names)
    given, found = signature.call(values[:count]), {}
    if not all(map(_is_zero, upstream)):
        result = signature.result(upstream)
        if given.gradients:  # A gradient that is not used needs no second derivative.
            result = {k: x for k, x in result.items() if not all(map(_is_zero, listed(x)))}
            given = given._replace(gradients=tuple(result))
        dense = jax.tree.map(ad.instantiate_zeros, result, is_leaf=_is_zero)
        found = gradients.pull_back(stock_of("jax"), given, changed, dense, _without_kernel)
    nothing = signature.named([None] * count)
    answers = flat({name: found.get(name, nothing[name]) for name in changed})
    pairs = zip(values[count:], answers, strict=True)
    return [None] * count + [answer if ad.is_undefined_primal(x) else None for x, answer in pairs]


def _transpose_op(upstream: Sequence[Any], *values: Any, signature: Signature) -> list[Any]:
    """For `jax.linear_transpose`, and for the calls that forward mode has made."""
    unknown = list(map(ad.is_undefined_primal, values))
    names = {name for name, x in zip(signature.names, unknown, strict=True) if x}
    roles = signature.op.spec.roles(dict(signature.attributes))
    if len(names) > 1 or any(roles.get(name, Role.LINEAR) is not Role.LINEAR for name in names):
        raise TypeError(f"{signature} is not linear in {' and '.join(sorted(names))}.")
    arrays = [
        ad.zeros_like_aval(x.aval) if is_unknown else x
        for x, is_unknown in zip(values, unknown, strict=True)
    ]
    changes = [x for name, x in zip(signature.names, values, strict=True) if name in names]
    found = _transpose(upstream, *arrays, *changes, signature=signature, changed=list(names))
    answers = iter(found[len(arrays) :])
    return [next(answers) if name in names else None for name in signature.names]


@_DERIVATIVE.def_impl
def _push_forward(*values: Any, signature: Signature, changed: Sequence[str]) -> list[Any]:
    count = len(signature.names)
    given, changes = signature.call(values[:count]), signature.named(values[count:], changed)
    change = gradients.push_forward(stock_of("jax"), given, changes, _without_kernel)
    return list(signature.results(change))


def _without_kernel(given: Call, _: Inputs) -> NoReturn:
    roles = given.spec.roles(given.attributes)
    names = " or ".join(x for x in roles if roles[x] is Role.POSITION and listed(given.inputs[x]))
    raise NotImplementedError(
        f"Under JAX, {given.spec.label} has only first derivatives in reverse mode with respect to "
        f"{names}. For forward mode or a second derivative, pass {names} through "
        "jax.lax.stop_gradient, or use TensorFlow, which has derivatives of every order."
    )


def _vectorize_derivative(values: Sequence[Any], axes: Sequence[int | None], **given: Any) -> Any:
    results = jax.vmap(functools.partial(_push_forward, **given), tuple(axes))(*values)
    return results, [0] * len(results)


def _differentiate_derivative(values: Sequence[Any], changes: Sequence[Any], **given: Any) -> Any:
    # Only the values that change are differentiated, or every position would count as changed.
    places = [place for place, change in enumerate(changes) if not _is_zero(change)]

    def of_changed(*own: Any) -> Any:
        replaced = dict(zip(places, own, strict=True))
        return _push_forward(*(replaced.get(i, x) for i, x in enumerate(values)), **given)

    return jax.jvp(of_changed, [values[i] for i in places], [changes[i] for i in places])


def _is_zero(change: Any) -> bool:
    return isinstance(change, ad.Zero)


lowering.register(_OP)
batching.primitive_batchers[_OP] = _vectorize
ad.primitive_jvps[_OP] = _differentiate
ad.primitive_transposes[_OP] = _transpose_op
mlir.register_lowering(_DERIVATIVE, mlir.lower_fun(_push_forward, multiple_results=True))
lowering.needs_devices(_DERIVATIVE)
batching.primitive_batchers[_DERIVATIVE] = _vectorize_derivative
ad.primitive_jvps[_DERIVATIVE] = _differentiate_derivative
ad.primitive_transposes[_DERIVATIVE] = _transpose
