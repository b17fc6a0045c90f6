"""Writing the ONNX nodes of one layer as expressions, in whichever opset the network has."""

from __future__ import annotations

from typing import Any, Sequence, Union

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from trtcompat.dtypes import Array
from trtcompat.testing.trt.world import Shape
from trtcompat.testing.unsimulated import refuse

FLOAT, INT32, INT64 = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64
INTEGERS = (INT32, INT64)
# Any other operator gives the type of its first operand.
_RESULT_TYPES = {
    **dict.fromkeys(("Equal", "Greater", "IsInf", "IsNaN", "Less"), TensorProto.BOOL),
    **dict.fromkeys(("NonMaxSuppression", "NonZero", "Shape", "Size"), INT64),
}


class InvalidLayer(Exception):
    """TensorRT would refuse to build it."""


def require(condition: object, text: str) -> None:
    if not condition:
        raise InvalidLayer(text)


class Value:
    """A tensor of the ONNX graph. A number or a list beside it becomes a constant of its type."""

    def __init__(self, g: Emitter, name: str, element_type: int, shape: Shape | None = None):
        self.g, self.name, self.element_type, self.known_shape = g, name, element_type, shape

    @property
    def shape(self) -> Shape:
        """Known for a layer's inputs, and after `shaped`."""
        if self.known_shape is None:
            raise InvalidLayer(f"The rank of {self.name} is not known.")
        return self.known_shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    def shaped(self, shape: Sequence[int]) -> Value:
        """With a shape that ONNX's inference would not find."""
        return Value(self.g, self.name, self.element_type, tuple(shape))

    def op(self, op_type: str, *others: Operand | None, **settings: Any) -> Value:
        return self.g.op(op_type, self, *others, **settings)

    def cast(self, element_type: int) -> Value:
        if element_type == self.element_type:
            return self
        name = self.op("Cast", to=element_type).name
        return Value(self.g, name, element_type, self.known_shape)

    def reshape(self, shape: Value | Sequence[int]) -> Value:
        return self.op("Reshape", self.g.integers(shape))

    def take(self, indices: Value | Sequence[int] | int, axis: int = 0) -> Value:
        return self.op("Gather", self.g.integers(indices), axis=axis)

    def transpose(self, order: Sequence[int]) -> Value:
        order = list(order)
        return self if order == sorted(order) else self.op("Transpose", perm=order)

    def unsqueeze(self, *axes: int) -> Value:
        return self.op("Unsqueeze", axes=list(axes)) if axes else self

    def squeeze(self, *axes: int) -> Value:
        return self.op("Squeeze", axes=list(axes)) if axes else self

    def length(self, axis: int) -> Value:
        return self.op("Shape").take(axis)

    def clip(self, low: Operand, high: Operand) -> Value:
        below = self.where(~(self < low), low)
        return below.where(~(below > high), high)

    def where(self, condition: Value, otherwise: Operand) -> Value:
        """onnxruntime selects among few types, so the others go through one that holds them."""
        wide = self.element_type if self.element_type in INTEGERS else FLOAT
        other = otherwise.cast(wide) if isinstance(otherwise, Value) else otherwise
        chosen = condition.op("Where", self.cast(wide), self.g.operand(other, wide))
        return Value(self.g, chosen.name, wide).cast(self.element_type)

    def __add__(self, other: Operand) -> Value:
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.op("Div", other)

    def __mod__(self, other: Operand) -> Value:
        return self.op("Mod", other)

    def __lt__(self, other: Operand) -> Value:
        return self.op("Less", other)

    def __gt__(self, other: Operand) -> Value:
        return self.op("Greater", other)

    def __neg__(self) -> Value:
        return self.op("Neg")

    def __invert__(self) -> Value:
        return self.op("Not")


Operand = Union[Value, float, Sequence[float]]


class Emitter:
    def __init__(self, prefix: str, opset: int) -> None:
        self.prefix, self.opset = prefix, opset
        self.nodes: list[onnx.NodeProto] = []

    def op(self, op_type: str, first: Value, *others: Operand | None, **settings: Any) -> Value:
        return self.several(1, op_type, first, *others, **settings)[0]

    def several(
        self, count: int, op_type: str, first: Value, *others: Operand | None, **settings: Any
    ) -> list[Value]:
        """A setting is an attribute or an input, as this opset has it."""
        try:
            schema = onnx.defs.get_schema(op_type, self.opset)
        except onnx.defs.SchemaError:
            raise refuse(
                f"Adding this layer to a model of opset {self.opset} is not simulated, since that "
                f"has no {op_type}. Export the model with opset 17."
            ) from None
        kind = first.element_type
        inputs = [first.name, *("" if x is None else self.operand(x, kind).name for x in others)]
        for formal in schema.inputs[len(inputs) :]:
            given = settings.pop(formal.name.lower(), None)
            inputs.append("" if given is None else self.integers(given).name)
        while not inputs[-1]:
            inputs.pop()
        names = [f"{self.prefix}{len(self.nodes)}.{index}" for index in range(count)]
        self.nodes.append(helper.make_node(op_type, inputs, names, **settings))
        return [Value(self, name, _RESULT_TYPES.get(op_type, kind)) for name in names]

    def constant(self, array: Array) -> Value:
        name, value = f"{self.prefix}{len(self.nodes)}", numpy_helper.from_array(array)
        self.nodes.append(helper.make_node("Constant", [], [name], value=value))
        return Value(self, name, value.data_type, array.shape)

    def operand(self, given: Operand, element_type: int) -> Value:
        if isinstance(given, Value):
            return given
        if element_type in INTEGERS:
            return self.constant(np.array(given, "int32" if element_type == INT32 else "int64"))
        return self.constant(np.array(given, np.float32)).cast(element_type)

    def integers(self, given: Operand) -> Value:
        return self.operand(given, INT64).cast(INT64)

    def count_to(self, end: Value) -> Value:
        return self.op("Range", self.operand(0, end.element_type), end, 1)
