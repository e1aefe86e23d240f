"""A call of a raw op as cc/testing/interface.h describes it, made from a public op's arguments."""

import ctypes
import dataclasses
import inspect

import numpy as np
import reference
from reference.common import pair

# In the order of tf_roiops::DType.
DTYPES = ("float16", "bfloat16", "float32", "float64", "int32", "int64")
FLOAT_TYPES = DTYPES[:4]
DIFFERENTIABLE = ("features", "offsets", "mask", "filters")


class TensorStruct(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 16),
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

    def gradient(self, grad, wanted=DIFFERENTIABLE):
        given = {tensor.name for tensor in self.inputs}
        return Call(
            self.op + "Grad",
            self.attributes | {"with_respect_to": [name for name in wanted if name in given]},
            [*self.inputs, Tensor.of("grad", self.inputs[0].dtype, grad)],
        )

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


def forward(op, arrays, options, dtype="float32"):
    """Returns the raw call behind `tf_roiops.<op>(**arrays, **options)`. Features come first."""
    precision = "float64" if dtype == "float64" else "float32"
    inputs = []
    for name in sorted(arrays, key=lambda name: name != "features"):
        for array in as_list(arrays[name]):
            own = dtype if name in ("features", "filters") else precision
            inputs.append(
                Tensor.of(name, array.dtype.name if array.dtype.kind == "i" else own, array)
            )
    name = "Roiops" + op.title().replace("_", "").replace("2Col", "2col")
    return Call(name, _attributes(op, options), inputs)


def as_list(arrays):
    if arrays is None:
        return []
    return arrays if isinstance(arrays, list) else [arrays]


def _attributes(op, options):
    function = reference.deform_im2col if op == "deform_conv2d" else getattr(reference, op)
    parameters = inspect.signature(function).parameters.values()
    values = {x.name: x.default for x in parameters if x.kind == x.KEYWORD_ONLY} | options
    values.pop("levels", None)
    if "group_size" in values:
        values["group_size"] = values["group_size"] or values["output_size"]
    for name in [
        "output_size",
        "group_size",
        "sampling_ratio",
        "kernel_size",
        "strides",
        "dilations",
    ]:
        if name in values:
            values[name] = list(pair(values[name]))
    if not isinstance(values.get("padding", ""), str):
        values["explicit_padding"] = [n for axis in pair(values["padding"]) for n in pair(axis)]
        values["padding"] = "EXPLICIT"
    return values


def _spell(value):
    if isinstance(value, list):
        return ",".join(map(_spell, value))
    return str(int(value) if isinstance(value, bool) else value)
