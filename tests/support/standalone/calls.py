"""A call of a raw op as cc/testing/interface.h describes it, made from a case."""

import ctypes
import dataclasses

import numpy as np

# In the order of tf_roiops::DType.
DTYPES = ("float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8")
FLOAT_TYPES = DTYPES[:4]


class TensorStruct(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 32),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("sizes", ctypes.c_int64 * 8),
        ("data", ctypes.c_void_p),
    )

    def describe(self):
        return self.name.decode(), DTYPES[self.dtype], tuple(self.sizes[: self.rank])


class CallStruct(ctypes.Structure):
    _fields_ = (
        ("op", ctypes.c_char * 48),
        ("attributes", ctypes.c_char * 512),
        ("error", ctypes.c_char * 512),
        ("input_count", ctypes.c_int32),
        ("result_count", ctypes.c_int32),
        ("inputs", TensorStruct * 24),
        ("results", TensorStruct * 24),
    )

    def check(self, status):
        if status:
            raise (ValueError if status == 1 else RuntimeError)(self.error.decode())


@dataclasses.dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    # NumPy has no bfloat16, so that is held as its bits.
    stored: np.ndarray

    @classmethod
    def of(cls, name, dtype, values):
        if dtype == "bfloat16":
            values = np.asarray(values, np.float32).view(np.uint32) >> 16
        return cls(name, dtype, np.asarray(values, storage_type(dtype), order="C"))

    @property
    def values(self):
        if self.dtype == "bfloat16":
            return (self.stored.astype(np.uint32) << 16).view(np.float32)
        return self.stored


@dataclasses.dataclass(frozen=True)
class Call:
    op: str
    attributes: dict
    inputs: list
    differentiable: list

    def gradient(self, grad, wanted=None):
        return Call(
            self.op + "Grad",
            self.attributes | {"with_respect_to": wanted or self.differentiable},
            [*self.inputs, Tensor.of("grad", self.inputs[0].dtype, grad)],
            self.differentiable,
        )

    def on_bytes(self):
        """The op that reads its first input as uint8."""
        first = self.inputs[0].name
        inputs = [
            Tensor.of(first, "uint8", x.values) if x.name == first else x for x in self.inputs
        ]
        return Call(self.op + "Bytes", self.attributes, inputs, [])

    def tangent(self, direction):
        change = Tensor.of("tangent", self.inputs[0].dtype, direction)
        return Call(self.op + "Tangent", self.attributes, [*self.inputs, change], [])

    def struct(self):
        """Leaves the inputs' addresses to the caller."""
        text = " ".join(f"{name}={_spell(value)}" for name, value in self.attributes.items())
        call = CallStruct(self.op.encode(), text.encode(), input_count=len(self.inputs))
        for slot, tensor in zip(call.inputs, self.inputs, strict=False):
            slot.name, slot.dtype = tensor.name.encode(), DTYPES.index(tensor.dtype)
            slot.rank = tensor.stored.ndim
            slot.sizes[: slot.rank] = tensor.stored.shape
        return call


def storage_type(dtype):
    return np.dtype(np.uint16 if dtype == "bfloat16" else dtype)


def forward(case, dtype="float32"):
    """Returns the raw call behind a case, whose arrays start with the op's first input."""
    precision = "float64" if dtype == "float64" else "float32"
    inputs = []
    for name, arrays in case.raw_inputs().items():
        for array in as_list(arrays):
            own = dtype if name in case.values else precision
            inputs.append(
                Tensor.of(name, array.dtype.name if array.dtype.kind == "i" else own, array)
            )
    return Call(case.raw_op, case.raw_attributes(), inputs, case.differentiable)


def as_list(arrays):
    if arrays is None:
        return []
    return arrays if isinstance(arrays, list) else [arrays]


def _spell(value):
    if isinstance(value, list):
        return ",".join(map(_spell, value))
    return str(int(value) if isinstance(value, bool) else value)
