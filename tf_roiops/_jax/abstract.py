"""The types, shapes and shardings of a call's results."""

import contextlib
from collections.abc import Sequence
from typing import Any

from jax.sharding import PartitionSpec

from tf_roiops._core.shapes import Shape, is_known
from tf_roiops._core.specs import Described, describe
from tf_roiops._jax.signature import Signature, flat

# A size that an op would hardly give by chance.
_TELLING_SIZE = 1009


def results_of(signature: Signature, arrays: Sequence[Any]) -> list[Any]:
    """Takes abstract arrays, and returns one for each result."""
    call = signature.call(arrays)
    if call.gradients:
        return [
            x.update(weak_type=False) for x in flat({k: call.inputs[k] for k in call.gradients})
        ]
    planned = signature.op.plan(call.inputs, call.attributes)
    shape = [
        _symbol(signature, arrays, axis) if size is None else size
        for axis, size in enumerate(planned.shape)
    ]
    # With explicit sharding, an array's type says how it is divided.
    batched = signature.op.batched(describe(call.inputs))
    axes = (
        x.sharding.spec[0] for k, x in zip(signature.names, arrays, strict=True) if k in batched
    )
    spec = PartitionSpec(*[next(filter(None, axes), None), *[None] * len(shape)][: len(shape)])
    like = next((x for x in arrays if not x.sharding.mesh.empty), arrays[0])
    sharding = like.sharding.update(spec=spec)
    return [
        like.update(shape=tuple(shape), dtype=planned.dtype, weak_type=False, sharding=sharding)
    ]


def _symbol(signature: Signature, arrays: Sequence[Any], axis: int) -> Any:
    """Keras builds a model with symbols for its unknown sizes. Finds the one that a result has.

    If the result's size is not simply an input's, any symbol serves to say that it is unknown.
    """
    call = signature.call(arrays)
    described = flat(describe(call.inputs))
    unknown = [
        (i, j) for i, x in enumerate(arrays) for j, n in enumerate(x.shape) if not is_known(n)
    ]
    for index, place in unknown:
        sizes, trial = list(described[index].shape), list(described)
        sizes[place] = _TELLING_SIZE
        trial[index] = Described(described[index].dtype, Shape(sizes))
        with contextlib.suppress(ValueError):
            (result,) = call.spec.plan(call.op, signature.named(trial), call.attributes)
            if result.shape[axis] == _TELLING_SIZE:
                return arrays[index].shape[place]
    return arrays[unknown[0][0]].shape[unknown[0][1]]
