"""A LiteRT file as objects that can be edited."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# A subgraph, and a tensor of it.
Tensor: TypeAlias = tuple[int, int]
# The ops that have weights, which are their second input.
LAYERS: tuple[str, ...] = (
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "TRANSPOSE_CONV",
    "CONV_3D",
    "CONV_3D_TRANSPOSE",
)
LAYERS += ("FULLY_CONNECTED", "BATCH_MATMUL")


class Op(NamedTuple):
    kind: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    stored: Any


class File:
    def __init__(self, contents: bytes) -> None:
        from ai_edge_litert import schema_py_generated as schema

        self.schema = schema
        self.model = schema.ModelT.InitFromPackedBuf(contents)

    def ops(self) -> Iterator[Op]:
        kinds = {code: name for name, code in vars(self.schema.BuiltinOperator).items()}
        for number, graph in enumerate(self.model.subgraphs):
            for op in list(graph.operators or []):
                sides: list[Any] = [[] if x is None else x for x in (op.inputs, op.outputs)]
                inputs, outputs = ([(number, int(x)) for x in side] for side in sides)
                kind = kinds[self.model.operatorCodes[op.opcodeIndex].builtinCode]
                yield Op(kind, inputs, outputs, op)

    def ends(self, subgraph: int) -> tuple[list[Tensor], list[Tensor]]:
        graph = self.model.subgraphs[subgraph]
        entries = [] if graph.inputs is None else graph.inputs
        return [(subgraph, int(x)) for x in entries], [(subgraph, int(x)) for x in graph.outputs]

    def tensor(self, tensor: Tensor) -> Any:
        return self.model.subgraphs[tensor[0]].tensors[tensor[1]]

    def is_float(self, tensor: Tensor) -> bool:
        """An optional input that is left out has the index -1."""
        return tensor[1] >= 0 and self.tensor(tensor).type == self.schema.TensorType.FLOAT32

    def constant(self, tensor: Tensor) -> np.ndarray | None:
        """Returns the values of a float32 constant."""
        if not self.is_float(tensor):
            return None
        stored = self.tensor(tensor)
        data = self.model.buffers[stored.buffer].data
        shape = () if stored.shape is None else stored.shape
        return None if data is None else np.frombuffer(data, np.float32).reshape(shape)

    def add_tensor(self, subgraph: int, stored: Any) -> Tensor:
        tensors = self.model.subgraphs[subgraph].tensors
        tensors.append(stored)
        return subgraph, len(tensors) - 1

    def new_op(self, kind: str, version: int, source: Tensor, result: Tensor) -> Any:
        """Returns an op for the caller to put in its place."""
        codes, number = self.model.operatorCodes, getattr(self.schema.BuiltinOperator, kind)
        if (number, version) not in (known := [(x.builtinCode, x.version) for x in codes]):
            code = self.schema.OperatorCodeT()
            code.builtinCode, code.deprecatedBuiltinCode, code.version = number, number, version
            codes.append(code)
            known.append((number, version))
        op = self.schema.OperatorT()
        op.opcodeIndex, op.inputs, op.outputs = (
            known.index((number, version)),
            [source[1]],
            [result[1]],
        )
        return op

    def contents(self) -> bytes:
        import flatbuffers

        # A buffer is addressed by its place in the list, so one that is unused is only emptied.
        used = {x.buffer for graph in self.model.subgraphs for x in graph.tensors or []}
        used |= {x.buffer for x in self.model.metadata or []}
        for index, buffer in enumerate(self.model.buffers):
            if index not in used:
                buffer.data = None
        # The calibrator refuses a file that lists a kind of op and has none of it.
        ops = [op for graph in self.model.subgraphs for op in graph.operators or []]
        kinds = sorted({op.opcodeIndex for op in ops})
        self.model.operatorCodes = [self.model.operatorCodes[index] for index in kinds]
        for op in ops:
            op.opcodeIndex = kinds.index(op.opcodeIndex)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())
