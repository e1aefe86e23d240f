"""The inputs and outputs of a LiteRT file."""

import copy
from collections.abc import Mapping, Sequence

from tf_roiops._tensorflow.litert.flatbuffer import File, Tensor

# These change a variable, and so are needed even if nothing reads their results.
_WITH_EFFECTS = ("ASSIGN_VARIABLE", "CALL_ONCE", "HASHTABLE_IMPORT", "WHILE", "IF")


def arrange(file: File, inputs: Sequence[str], outputs: Mapping[str, str]) -> None:
    """Puts both in the order given, which the converter shuffles, and renames the outputs."""
    (signature,) = file.model.signatureDefs
    graph = file.model.subgraphs[signature.subgraphIndex]
    places = {name.encode(): index for index, name in enumerate(inputs)}
    signature.inputs = sorted(signature.inputs or [], key=lambda x: places.get(x.name, 0))
    by_name = {x.name.decode(): x for x in signature.outputs}
    signature.outputs = [by_name[name] for name in outputs]
    taken = {x.tensorIndex for x in signature.inputs}
    for entry, name in zip(signature.outputs, outputs.values(), strict=True):
        tensor = signature.subgraphIndex, entry.tensorIndex
        if entry.tensorIndex in taken or _may_shrink(file, tensor):
            tensor = _copy(file, tensor)
        taken.add(tensor[1])
        entry.tensorIndex = tensor[1]
        entry.name = file.tensor(tensor).name = name.encode()
    graph.inputs, graph.outputs = (
        [x.tensorIndex for x in side] for side in (signature.inputs, signature.outputs)
    )


def _may_shrink(file: File, tensor: Tensor) -> bool:
    """A tensor that is sized as its op runs keeps its memory when it later has no elements.

    LiteRT's Python interpreter refuses to read such a tensor. A copy is sized before its op runs.
    """
    stored = file.tensor(tensor)
    sizes = [] if stored.shapeSignature is None else stored.shapeSignature
    return not stored.hasRank or min(sizes, default=0) < 0


def _copy(file: File, tensor: Tensor) -> Tensor:
    stored = copy.copy(file.tensor(tensor))
    if stored.type == file.schema.TensorType.STRING:  # CAST does not take strings.
        return tensor
    stored.buffer = 0
    result, graph = file.add_tensor(tensor[0], stored), file.model.subgraphs[tensor[0]]
    graph.operators = [*(graph.operators or []), file.new_op("CAST", 1, tensor, result)]
    return result


def keep_outputs(file: File, count: int) -> None:
    (signature,) = file.model.signatureDefs
    graph = file.model.subgraphs[signature.subgraphIndex]
    signature.outputs, graph.outputs = signature.outputs[:count], graph.outputs[:count]
    needed = set(file.ends(signature.subgraphIndex)[1])
    own = set(map(id, graph.operators or []))
    for op in reversed([x for x in file.ops() if id(x.stored) in own]):
        if needed.intersection(op.outputs) or op.kind in _WITH_EFFECTS:
            needed.update(op.inputs)
        else:
            graph.operators.remove(op.stored)
