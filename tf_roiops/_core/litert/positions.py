"""Keeps in float the part of a LiteRT model that works out where to sample."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

# A subgraph, and a tensor of it.
_Tensor = tuple[int, int]
_Edges = dict[_Tensor, list[_Tensor]]


def spare_positions(calibrated: bytes) -> tuple[bytes, list[str]]:
    """Returns the model without ranges for the arithmetic of positions, and those nodes' names.

    A position is a float that becomes an integer. Its arithmetic reaches back to the layer that
    predicts it, and on through whatever it is mixed into, up to the next layer with weights. So
    does that of counts and masks, which were integers.
    """
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    kinds = schema.BuiltinOperator
    layers = {kinds.CONV_2D, kinds.DEPTHWISE_CONV_2D, kinds.TRANSPOSE_CONV, kinds.CONV_3D}
    layers |= {kinds.FULLY_CONNECTED, kinds.BATCH_MATMUL}
    model = schema.ModelT.InitFromPackedBuf(calibrated)
    floats = {
        (number, index): tensor
        for number, graph in enumerate(model.subgraphs)
        for index, tensor in enumerate(graph.tensors)
        if tensor.type == schema.TensorType.FLOAT32
    }
    users: _Edges = defaultdict(list)
    sources: _Edges = defaultdict(list)
    positions, counts, fed_to_layers = [], [], set()
    for number, graph in enumerate(model.subgraphs):
        for node in graph.operators or []:
            kind = model.operatorCodes[node.opcodeIndex].builtinCode
            inputs, outputs = ([(number, x) for x in side] for side in (node.inputs, node.outputs))
            options = node.builtinOptions
            if kind == kinds.WHILE:
                entries, exits = _ends(model, options.bodySubgraphIndex)
                links = _paired((inputs, entries), (exits, entries), (exits, outputs))
            elif kind == kinds.IF:
                links = []
                for branch in options.thenSubgraphIndex, options.elseSubgraphIndex:
                    entries, exits = _ends(model, branch)
                    links += _paired((inputs[1:], entries), (exits, outputs))
            else:
                links = [] if kind in layers else [(x, y) for x in inputs for y in outputs]
            for source, user in links:
                if source in floats and user in floats:
                    users[source].append(user)
                    sources[user].append(source)
            if kind in layers:
                fed_to_layers.update(inputs)
            elif kind == kinds.CAST and (inputs[0] in floats) != (outputs[0] in floats):
                positions += [x for x in inputs if x in floats]
                counts += [x for x in outputs if x in floats]
    # A constant may be shared with anything, so it leads nowhere.
    earlier = {x for x in _reach(positions, sources) if not _is_constant(model, floats[x])}
    spared = _reach([*earlier, *counts], users)
    # Naming a node is not enough: what passes through it is still rounded if it has a range.
    for tensor in earlier | (spared - fed_to_layers):
        floats[tensor].quantization = None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output()), sorted({floats[x].name.decode() for x in spared})


def _is_constant(model: Any, tensor: Any) -> bool:
    return model.buffers[tensor.buffer].data is not None


def _ends(model: Any, number: int) -> tuple[list[_Tensor], list[_Tensor]]:
    graph = model.subgraphs[number]
    entries = [] if graph.inputs is None else graph.inputs
    return [(number, x) for x in entries], [(number, x) for x in graph.outputs]


def _paired(*steps: tuple[list[_Tensor], list[_Tensor]]) -> list[tuple[_Tensor, _Tensor]]:
    return [link for before, after in steps for link in zip(before, after, strict=True)]


def _reach(starts: Iterable[_Tensor], edges: _Edges) -> set[_Tensor]:
    found, waiting = set(), list(starts)
    while waiting:
        if (tensor := waiting.pop()) not in found:
            found.add(tensor)
            waiting += edges[tensor]
    return found
