"""Makes `Calls` of a LiteRT file."""

from collections.abc import Iterable

from ai_edge_litert.interpreter import Interpreter

from benchmarks.inputs import Array
from benchmarks.libraries import Calls, threads


def litert_calls(contents: bytes, arrays: Iterable[Array]) -> Calls:
    """Takes the inputs in the file's order, and reads its last output."""
    interpreter = Interpreter(model_content=contents, num_threads=threads())
    interpreter.allocate_tensors()
    for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(details["index"], array)
    output = interpreter.get_output_details()[-1]["index"]
    return Calls(interpreter.invoke, read=lambda _: interpreter.get_tensor(output))
