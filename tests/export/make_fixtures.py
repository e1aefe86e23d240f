"""Stores this version's formats in tests/fixtures/VERSION, for every later version to open.

Run `python -m tests.export.make_fixtures` for a release that adds an op, attribute or layer.
"""

import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.framework import op_def_registry

import tf_roiops
from tests.support import cases, derivatives, harness, models
from tf_roiops._tensorflow import library

FIXTURES = Path(__file__).parents[1] / "fixtures"


def op_definitions():
    names = sorted(name for name in dir(library.ops) if name.startswith("Roiops"))
    return op_def_pb2.OpList(op=[op_def_registry.get(name) for name in names])


def every_op():
    """Returns a module that holds its inputs, and gives each op's output and gradients."""

    def run():
        results = {}
        for op in cases.OPS:
            case = cases.small(op)
            tensors = harness.tensors_of(case)
            sources = {name: tensors[name] for name in case.differentiable}
            with tf.GradientTape() as tape:
                tape.watch(sources)
                results[op] = harness.function_of(case)(**tensors)
            if not sources:
                continue
            gradients = tf.nest.flatten(tape.gradient(results[op], sources, results[op]))
            results |= {f"{op}_gradient_{i}": gradient for i, gradient in enumerate(gradients)}
        for variant in cases.VARIANTS:
            case = cases.small(variant)
            if case.raw_op != cases.small(case.op).raw_op:
                results[variant] = harness.function_of(case)(**harness.tensors_of(case))
        for variant in cases.having("selects"):
            case = cases.small(variant)
            second = derivatives.in_reverse(
                case, {case.map_name: case.maps}, **harness.tensors_of(case)
            )
            results[f"{variant}_second_order"] = second[case.map_name]
        for op in cases.having("with_channels", cases.OPS):
            case = cases.small(op)
            moved = harness.through_channels_first(case)
            results[f"{op}_channels_first"] = moved(**harness.tensors_of(case))
        for op in cases.having("reads_bytes", cases.OPS):
            case = cases.small(op).with_bytes()
            results[f"{op}_bytes"] = harness.function_of(case)(**harness.tensors_of(case, "uint8"))
        return results

    module = tf.Module()
    module.run = tf.function(run, input_signature=[], autograph=False)
    return module


def main():
    folder = FIXTURES / tf_roiops.__version__
    folder.mkdir(parents=True)  # Fails if it exists: what a version stored must never change.
    definitions = text_format.MessageToString(op_definitions(), use_short_repeated_primitives=True)
    (folder / "ops.pbtxt").write_text(definitions)

    module = every_op()
    tf.saved_model.save(module, str(folder / "saved_model"))
    shutil.rmtree(folder / "saved_model/assets")  # Empty, so git would not keep it.
    np.savez_compressed(folder / "saved_model.npz", **module.run())

    models.store_every_layer(folder)


if __name__ == "__main__":
    main()
