"""Writes small models as ONNX and LiteRT files, runs those, and plants faults in them."""

import os
import re

import tensorflow as tf

from tf_roiops._tensorflow.exporting import graphs

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def function(body, *shapes, dtype="float32"):
    specs = [tf.TensorSpec(shape, dtype, name) for shape, name in zip(shapes, "abc", strict=False)]
    return tf.function(body, input_signature=specs, autograph=False)


def runner(path):
    """Returns a function from named arrays to the outputs by name, in the file's order."""
    import onnxruntime
    from ai_edge_litert.interpreter import Interpreter

    if path.read_bytes()[4:8] == b"TFL3":
        interpreter = Interpreter(str(path))
        names = [x["name"] for x in interpreter.get_output_details()]
        serve = interpreter.get_signature_runner()
        return lambda **arrays: dict(
            sorted(serve(**arrays).items(), key=lambda x: names.index(x[0]))
        )
    session = onnxruntime.InferenceSession(path)
    names = [x.name for x in session.get_outputs()]
    return lambda **arrays: dict(zip(names, session.run(None, arrays), strict=True))


def run(path, **arrays):
    """Returns the first output."""
    return next(iter(runner(path)(**arrays).values()))


def plant(monkeypatch, pattern, code):
    """In the files alone, `code` replaces the nodes whose names match. It gets their inputs."""
    rewritten = graphs.rewritten

    def with_fault(original, rules):
        found = []

        def rule(body, node):
            if re.search(pattern, node.name):
                found.append(node.name)
                body.replace(node, code)

        broken = rewritten(original, [rule])
        assert found, f"no node matches {pattern}"
        return rewritten(broken, rules)

    monkeypatch.setattr(graphs, "rewritten", with_fault)
