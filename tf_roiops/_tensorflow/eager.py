"""Keeps eager calls from using ever more memory when their options keep changing.

TensorFlow keeps a kernel of about 38 KB for good for each set of attributes that an op is called
with. The kernels of a function are freed with it.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import tensorflow as tf

from tf_roiops._core.specs import Attributes, Inputs

# How many traced calls are kept for each op. That is more than a model needs, and under 5 MB.
_MOST_KEPT = 128
# Makes an equal call with fewer different attributes, through the function that it gets first.
Restate: TypeAlias = Callable[[Callable[[Inputs, Attributes], Any], Inputs, Attributes], Any]


class BoundedKernels:
    def __init__(self, native: Callable[..., Any], restate: Restate | None) -> None:
        self._native, self._restate = native, restate
        self._kept: set[str] = set()
        self._kept_restated: set[str] = set()

    def __call__(self, inputs: Inputs, attributes: Attributes, name: str | None) -> Any:
        if not tf.executing_eagerly() or _has_room(self._kept, attributes):
            return self._native(**inputs, **attributes, name=name)
        call = functools.partial(self._past_the_limit, name=name)
        return (
            self._restate(call, inputs, attributes) if self._restate else call(inputs, attributes)
        )

    def _past_the_limit(self, inputs: Inputs, attributes: Attributes, name: str | None) -> Any:
        if self._restate and _has_room(self._kept_restated, attributes):
            return self._native(**inputs, **attributes, name=name)
        # This takes a few milliseconds.
        call = tf.function(lambda given: self._native(**given, **attributes), autograph=False)
        return call.get_concrete_function(inputs)(inputs)


def _has_room(kept: set[str], attributes: Attributes) -> bool:
    key = repr(attributes)
    if len(kept) < _MOST_KEPT:
        kept.add(key)
    return key in kept
