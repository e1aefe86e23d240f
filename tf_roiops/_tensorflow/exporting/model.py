"""What an exporter is given, and its trace."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from tf_roiops._tensorflow.exporting import graphs, inlining, precision
from tf_roiops._tensorflow.exporting.graphs import Concrete

Arrays: TypeAlias = list[Any]


class Model:
    """A Keras model or a `tf.function`, with the signature that it is exported for."""

    def __init__(self, model: Any, signature: Sequence[Any] | None) -> None:
        self._layers: list[keras.Layer] = []
        if isinstance(model, keras.Layer):
            if keras.backend.backend() != "tensorflow":
                raise ValueError(
                    f"Exporting needs Keras' TensorFlow back end, got {keras.backend.backend()}. "
                    "Save the model as a .keras file, and load that with KERAS_BACKEND=tensorflow."
                )
            self._layers = model._flatten_layers()
            self._function = tf.function(
                lambda *inputs: model(*inputs, training=False), autograph=False
            )
            signature = _keras_signature(model) if signature is None else signature
        elif hasattr(model, "get_concrete_function"):
            self._function = model
            signature = model.input_signature if signature is None else signature
        else:
            raise TypeError(f"model must be a Keras model or a tf.function, got {model!r}.")
        if signature is None:
            raise ValueError(
                "The model does not state its inputs. Give input_signature: a tf.TensorSpec, or a "
                "list or dict of them, for each of its arguments."
            )
        self._signature = signature
        leaves = tf.nest.flatten(signature)
        if any(isinstance(x, tf.RaggedTensorSpec | tf.SparseTensorSpec) for x in leaves):
            raise ValueError(
                "An exported file takes only dense tensors, but the model has a ragged or sparse "
                "input. Pad it, and give the real counts in an input of their own, such as "
                "boxes_per_image."
            )
        self.specs: list[tf.TensorSpec] = _specs_in(signature)

    def trace(self) -> "Trace":
        """Traces in float32 what a mixed policy would compute in 16 bits."""
        with self._float32_policies() as was_mixed:
            concrete = self._function.get_concrete_function(*self._signature)

        def call(*tensors: tf.Tensor) -> list[tf.Tensor]:
            given = iter(tensors)
            arguments = tf.nest.map_structure(
                lambda x: next(given) if isinstance(x, tf.TensorSpec) else x, self._signature
            )
            results = tf.nest.flatten(concrete(*arguments), expand_composites=True)
            return [x for x in results if x is not None]

        flat = graphs.trace(call, [tf.TensorSpec(x.shape, x.dtype) for x in self.specs])
        graph = flat.graph.as_graph_def(add_shapes=True)
        inlining.inline_calls(graph)
        precision.widen(graph, flat.variables, was_mixed)
        for node in graphs.nodes(graph):
            if node.op == "TopKV2":  # Otherwise each runtime may give another order.
                node.attr["sorted"].b = True
        return Trace(graphs.from_graph(graph, flat), concrete, {x.name for x in self._layers})

    @contextlib.contextmanager
    def _float32_policies(self) -> Iterator[bool]:
        mixed = [
            (layer, layer.dtype_policy)
            for layer in self._layers
            if type(layer.dtype_policy) is not keras.dtype_policies.DTypePolicyMap
            and layer.dtype_policy.name.startswith("mixed_")
        ]
        try:
            for layer, _ in mixed:
                layer.dtype_policy = "float32"
            yield bool(mixed)
        finally:
            for layer, policy in mixed:
                layer.dtype_policy = policy


class Trace:
    """A function from a flat list of tensors to another, with no calls at its top level."""

    def __init__(self, function: Concrete, original: Concrete, layers: set[str]) -> None:
        self.function, self._layers = function, layers
        self.specs = graphs.specs_of(function)
        self.argument_names: list[str] = [
            x.name for x in _specs_in(original.structured_input_signature)
        ]
        self.result_names: list[str] = [x.name for x in original.outputs[: len(function.outputs)]]
        paths = list(_paths(original.structured_outputs))
        self.has_keys = any(isinstance(step, str) for path in paths for step in path)
        if self.has_keys:
            paths = [x if isinstance(x[0], str) else ("output", *x) for x in paths]
        else:
            paths = [("output", index) for index in range(len(paths))]
        self.output_names = distinct(["_".join(map(str, x)) for x in paths])

    def culprits(self, complaint: str) -> list[str]:
        """Returns the ops that a converter's complaint names, each with its layer."""
        graph = self.function.graph.as_graph_def()
        kinds = {x.name: x.op for x in graphs.nodes(graph) if x.input}
        found: dict[str, None] = {}
        for word in dict.fromkeys(re.findall(r"[\w.-]+(?:/[\w.-]+)*", complaint)):
            parts = word.split("/")
            # A converter puts the names of the calls that it inlines in front.
            name = next((x for i in range(len(parts)) if (x := "/".join(parts[i:])) in kinds), None)
            if name and not re.search("PartitionedCall|Identity|Const|NoOp", kinds[name]):
                found[f"{kinds[name]} {self.place(name)}"] = None
        return list(found)

    def place(self, node: str) -> str:
        *scopes, own = (x for x in node.split("/") if "PartitionedCall" not in x)
        shown = "/".join([*scopes, own])
        # Some versions of Keras open each scope twice, and TensorFlow then numbers it.
        if scopes and scopes[0] not in self._layers:
            scopes = [re.sub(r"_\d+$", "", scope) for scope in scopes]
        for scope in reversed(scopes):
            if scope in self._layers:
                return f"in the layer {scope!r}"
        return f"in the node {shown!r}"


def distinct(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """Adds "_output" to a name that is taken, or that repeats an earlier one."""
    found: list[str] = []
    for name in names:
        if name in found or name in taken:
            while name in (*found, *taken, *names):
                name += "_output"
        found.append(name)
    return found


def _paths(structure: Any) -> Iterator[tuple[str | int, ...]]:
    """Yields the keys and indices that lead to each tensor, in the order of `tf.nest`."""
    if isinstance(structure, Mapping):
        parts: Any = [(str(key), structure[key]) for key in sorted(structure)]
    elif isinstance(structure, list | tuple):
        parts = enumerate(structure)
    else:
        leaves = [x for x in tf.nest.flatten(structure, expand_composites=True) if x is not None]
        yield from [()] if len(leaves) == 1 else ((index,) for index in range(len(leaves)))
        return
    for step, part in parts:
        yield from ((step, *rest) for rest in _paths(part))


def _specs_in(structure: Any) -> list[tf.TensorSpec]:
    return [x for x in tf.nest.flatten(structure) if isinstance(x, tf.TensorSpec)]


def _keras_signature(model: keras.Layer) -> list[Any] | None:
    if not getattr(model, "inputs", None):
        return None

    def spec(x: keras.KerasTensor) -> Any:
        if getattr(x, "ragged", False):
            return tf.RaggedTensorSpec(x.shape, x.dtype)
        return tf.TensorSpec(x.shape, x.dtype, x.name)

    inputs = model.input if isinstance(model, keras.Function) else model.inputs[0]
    return [keras.tree.map_structure(spec, inputs)]
