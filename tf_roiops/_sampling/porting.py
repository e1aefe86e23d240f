"""Ports the weights of deformable attention and of DCNv4."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tf_roiops._core import arguments

_ATTENTION_PARTS = ("sampling_offsets", "attention_weights", "value_proj", "output_proj")


def deform_attention_weights(
    state: Mapping[str, ArrayLike], prefix: str = ""
) -> list[NDArray[Any]]:
    """Returns the list for `DeformAttention.set_weights`, from transformers' or mmcv's module.

    Both call its parts `sampling_offsets`, `attention_weights`, `value_proj` and `output_proj`.

    Args:
        state: A state dict, of the module or of a whole model.
        prefix: The module's name in it, such as "model.encoder.layers.0.self_attn".

    Returns:
        The kernel and the bias of each of the four dense layers.

    Examples:
        >>> sizes = dict(sampling_offsets=16, attention_weights=8, value_proj=32, output_proj=32)
        >>> state = {f"{part}.weight": np.ones([size, 32]) for part, size in sizes.items()}
        >>> state |= {f"{part}.bias": np.ones(size) for part, size in sizes.items()}
        >>> [array.shape for array in deform_attention_weights(state)[:2]]
        [(32, 16), (16,)]
    """
    start = prefix.removesuffix(".") + "." if prefix else ""
    ported = []
    for part in _ATTENTION_PARTS:
        for kind, axes in ("weight", ("outputs", "inputs")), ("bias", ("outputs",)):
            if (key := f"{start}{part}.{kind}") not in state:
                ending = f"{part}.{kind}"
                found = [x.removesuffix(ending).rstrip(".") for x in state if x.endswith(ending)]
                raise ValueError(f"state has no {key}. The prefixes with a {part} are {found}.")
            ported.append(arguments.real_array(key, state[key], axes).T.copy())
    return ported


def deform_aggregate_weights(
    weight: ArrayLike, bias: ArrayLike, *, groups: int, taps: int
) -> tuple[list[NDArray[Any]], list[NDArray[Any]]]:
    """Splits DCNv4's `offset_mask` into the weights of two `Dense` layers: offsets and weights.

    DCNv4 packs each group's offsets and then its weights, and pads the whole to a multiple of 8.

    Args:
        weight: `[outputs, inputs]`.
        bias: `[outputs]`.
        groups: DCNv4's `group`.
        taps: The kernel's area, less 1 with `remove_center`.

    Returns:
        The kernel and bias for the offsets, and the kernel and bias for the weights.

    Examples:
        >>> ported = deform_aggregate_weights(np.ones([56, 32]), np.ones(56), groups=2, taps=9)
        >>> [[array.shape for array in layer] for layer in ported]
        [[(32, 36), (36,)], [(32, 18), (18,)]]
    """
    kernel = arguments.real_array("weight", weight, ("outputs", "inputs")).T
    biases = arguments.real_array("bias", bias, ("outputs",))
    groups, taps = arguments.integer("groups", groups), arguments.integer("taps", taps)
    used = 3 * groups * taps
    if min(groups, taps) < 1 or len(biases) != kernel.shape[1] or not 0 <= len(biases) - used < 8:
        raise ValueError(
            f"weight and bias must have 3 * groups * taps = {used} outputs, or up to 7 more, got "
            f"{kernel.shape[1]} and {len(biases)}."
        )
    places = np.arange(used).reshape(groups, 3 * taps)
    offsets, weights = places[:, : 2 * taps].ravel(), places[:, 2 * taps :].ravel()
    return [kernel[:, offsets], biases[offsets]], [kernel[:, weights], biases[weights]]
