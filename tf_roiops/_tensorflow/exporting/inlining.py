"""Replaces a graph's calls with their functions' nodes, so that inner tensors can be read."""

from typing import Any

from tf_roiops._tensorflow.exporting import graphs
from tf_roiops._tensorflow.exporting.graphs import Graph, Node


def inline_calls(graph: Graph) -> None:
    """Loops and branches keep their functions."""
    library = {x.signature.name: x for x in graph.library.function}
    moved: dict[str, str] = {}
    # The nodes that a call adds are visited in their turn.
    for node in (everything := list(graph.node)):
        if node.op in graphs.CALLS:
            everything += _inline(graph, node, library[node.attr["f"].func.name], moved)
    for node in everything:
        node.input[:] = [moved.get(x, x) for x in node.input]
    used = graphs.functions_run_by(everything, graph)
    for index in reversed(range(len(graph.library.function))):
        if graph.library.function[index].signature.name not in used:
            del graph.library.function[index]


def _inline(graph: Graph, call: Node, function: Any, moved: dict[str, str]) -> list[Node]:
    """Returns the new nodes, and notes in `moved` where the call's results now are."""
    arguments = (x.name for x in function.signature.input_arg)
    outside = dict(zip(arguments, call.input, strict=False))
    waits = call.input[len(outside) :]
    outside |= {f"^{name}": f"^{x.partition(':')[0]}" for name, x in outside.items()}
    for node in function.node_def:
        outside[f"^{node.name}"] = f"^{call.name}/{node.name}"
        for index, (result, _) in enumerate(graphs.results_of(node)):
            outside[result] = f"{call.name}/{node.name}:{index}"

    added = []
    for node in function.node_def:
        added.append(copy := graph.node.add())
        copy.CopyFrom(node)
        copy.name = f"{call.name}/{node.name}"
        copy.input[:] = [outside[x] for x in node.input]
        copy.input.extend(waits if graphs.definition(node).is_stateful else [])
        copy.attr.pop("_class", None)  # It names a node to be placed with.
    # The caller may know more of a result's shape than the function does.
    shapes = call.attr["_output_shapes"].list.shape
    for index, output in enumerate(function.signature.output_arg):
        source = outside[function.ret[output.name]]
        result = graph.node.add(name=f"{call.name}/.result_{index}", op="Identity", input=[source])
        result.attr["T"].type = output.type
        if index < len(shapes):
            result.attr["_output_shapes"].list.shape.append(shapes[index])
        moved[f"{call.name}:{index}"] = result.name
        moved.setdefault(call.name, result.name)
        added.append(result)
    # Whatever waited for the call now waits for its effects.
    call.op = "NoOp"
    call.attr.clear()
    call.ClearField("experimental_type")
    call.input[:] = [*(outside[f"^{x}"] for x in function.control_ret.values()), *waits]
    return added
