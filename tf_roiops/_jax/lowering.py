"""Lowers a call to the custom call of cc/xla/target.h. Each device works on its own images."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental.custom_partitioning import custom_partitioning
from jax.interpreters import mlir
from jax.sharding import NamedSharding, PartitionSpec

from tf_roiops._core.library import BUILD_INFO
from tf_roiops._core.specs import describe
from tf_roiops._jax.library import TARGET
from tf_roiops._jax.signature import Signature

_TO_TENSORFLOW = (
    "Save the model as a .keras file, and load that with KERAS_BACKEND=tensorflow. There, use "
)


def lower(context: Any, *operands: Any, signature: Signature, platform: str | None) -> Any:
    if context.module_context.lowering_parameters.for_export:
        raise NotImplementedError(
            f"{signature} cannot be exported from JAX. {_TO_TENSORFLOW}tf_roiops.export_onnx, "
            "tf_roiops.export_litert or model.export."
        )
    if platform is None:
        raise NotImplementedError(
            f"{signature} runs only on a CPU or an NVIDIA GPU, and not on "
            f"{', '.join(context.module_context.platforms)}. Put its arrays on jax.devices('cpu'). "
            f"Or: {_TO_TENSORFLOW}tf_roiops.portable(), whose stock ops run on any device."
        )
    if platform == "cuda" and not BUILD_INFO["cuda"]:
        raise NotImplementedError(
            f"{signature} cannot run on this GPU, since tf_roiops was built without CUDA: "
            f"{BUILD_INFO['why_no_cuda']}. Build it again, or put its arrays on jax.devices('cpu')."
        )
    function = _partitioned(signature, context.avals_in, context.avals_out)
    return mlir.lower_fun(function, multiple_results=True)(context, *operands)


def _custom_call(signature: Signature, tf32: bool, *arrays: Any) -> list[Any]:
    call = signature.call(arrays)
    attributes = call.attributes | ({"with_respect_to": call.gradients} if call.gradients else {})
    planned = call.spec.plan(call.op, describe(call.inputs), attributes)
    results = [jax.ShapeDtypeStruct(tuple(x.shape), x.dtype) for x in planned]
    text = {"attributes": call.spec.spell(attributes), "inputs": " ".join(signature.names)}
    return list(jax.ffi.ffi_call(TARGET, results)(*arrays, op=call.op, **text, tf32=np.bool_(tf32)))


def _partitioned(signature: Signature, inputs: Sequence[Any], results: Sequence[Any]) -> Any:
    """Left to itself, XLA would gather a sharded batch onto every device."""
    tf32 = jax.config.jax_default_matmul_precision not in ("highest", "float32")
    batched = signature.op.batched(describe(signature.named(inputs)))
    inputs_have = [name in batched for name in signature.names]
    results_have = signature.results(
        signature.named(inputs_have, None) if signature.gradients else bool(batched)
    )

    def on_one_device(*arrays: Any) -> list[Any]:
        return _custom_call(signature, tf32, *arrays)

    def partition(mesh: Any, given: Sequence[Any], _: Any) -> tuple[Any, ...]:
        specs = (x.sharding.spec for x, has in zip(given, inputs_have, strict=True) if has)
        axes = next((spec[0] for spec in specs if spec and spec[0]), None)
        if axes and inputs[inputs_have.index(True)].shape[0] % _devices(mesh, axes):
            axes = None

        def sharding(has_batch: bool) -> NamedSharding:
            return NamedSharding(mesh, PartitionSpec(axes) if has_batch else PartitionSpec())

        def on_each_device(*arrays: Any) -> list[Any]:
            # The gradient of an input that all images share is a sum over all devices.
            parts = zip(on_one_device(*arrays), results_have, strict=True)
            return [x if has or not axes else jax.lax.psum(x, axes) for x, has in parts]

        shardings = list(map(sharding, results_have)), tuple(map(sharding, inputs_have))
        return mesh, on_each_device, *shardings

    function: Any = custom_partitioning(on_one_device)
    sides = _factors("i", inputs, inputs_have), _factors("r", results, results_have)
    whole = tuple(x for side in sides for array in side for x in array if x != "batch")
    rule = " -> ".join(", ".join(map(" ".join, side)) for side in sides)
    function.def_partition(partition, sharding_rule=rule, need_replication_factors=whole)
    return function


def _devices(mesh: Any, axes: str | tuple[str, ...]) -> int:
    return int(math.prod(mesh.shape[axis] for axis in ([axes] if isinstance(axes, str) else axes)))


def _factors(letter: str, arrays: Sequence[Any], have_batch: Sequence[bool]) -> list[list[str]]:
    """Names every axis for Shardy. All but the batch have a name of their own."""
    return [
        ["batch" if has and not axis else f"{letter}{index}_{axis}" for axis in range(array.ndim)]
        for index, (array, has) in enumerate(zip(arrays, have_batch, strict=True))
    ]


def register(primitive: Any) -> None:
    for platform in "cpu", "cuda", None:
        mlir.register_lowering(primitive, functools.partial(lower, platform=platform), platform)
    needs_devices(primitive)


def needs_devices(primitive: Any) -> None:
    """custom_partitioning needs them while it is lowered, and there is no public way to ask."""
    from jax._src import dispatch

    dispatch.prim_requires_devices_during_lowering.add(primitive)
