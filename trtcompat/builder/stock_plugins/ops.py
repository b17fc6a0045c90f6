"""The operations that a plugin's replacement is written in.

They have ONNX's names and meanings, and come out as ONNX nodes or as TensorRT layers. A
replacement is told no shapes, which an ONNX file often leaves out: it reads them in the graph.
"""

from __future__ import annotations

import abc
from dataclasses import dataclass
from typing import Any, Callable, Sequence, Union

import numpy as np

from trtcompat.dtypes import Array, DType

FLOAT, INT32, INT64, BOOL = map(np.dtype, ("float32", "int32", "int64", "bool"))

Operand = Union["Value", float, Array]
"""A number or an array becomes a constant of the other operand's type."""
Step = Callable[[Sequence["Value"]], "tuple[Value, Sequence[Value]]"]
"""From a loop's state to whether it goes on (a scalar), and its next state."""

_COMPARISONS = ("Equal", "Greater", "Less")


class Ops(abc.ABC):
    """Operands have equal ranks, unless the lower one is a constant."""

    @abc.abstractmethod
    def constant(self, array: Array) -> Value: ...

    @abc.abstractmethod
    def apply(self, op: str, dtype: DType, *inputs: Value, **attributes: Any) -> Value:
        """An operator with one output, of this type."""

    @abc.abstractmethod
    def reduce(self, op: str, source: Value, axis: int) -> Value:
        """ReduceMax, ReduceMean, ReduceMin or ReduceSum. The axis stays, with length 1."""

    @abc.abstractmethod
    def top(self, rows: Value, count: int) -> tuple[Value, Value]:
        """The largest of each row of a matrix, in descending order, and their columns."""

    @abc.abstractmethod
    def repeat(self, step: Step, state: Sequence[Value]) -> Sequence[Value]:
        """Take the step at least once, and return the last state."""

    def operand(self, operand: Operand, dtype: DType) -> Value:
        return operand if isinstance(operand, Value) else self.constant(np.asarray(operand, dtype))

    def where(self, condition: Value, chosen: Operand, otherwise: Operand) -> Value:
        dtype = next((x.dtype for x in (chosen, otherwise) if isinstance(x, Value)), FLOAT)
        branches = (self.operand(x, dtype) for x in (chosen, otherwise))
        return self.apply("Where", dtype, condition, *branches)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        if len(parts) == 1:
            return parts[0]
        return self.apply("Concat", parts[0].dtype, *parts, axis=axis)

    def shape(self, lengths: Sequence[Value | int]) -> Value:
        if not any(isinstance(length, Value) for length in lengths):
            return self.constant(np.array(lengths, INT64))
        parts = [n if isinstance(n, Value) else self.shape([n]) for n in lengths]
        return self.concat(parts, 0)

    def count_to(self, length: Value) -> Value:
        """The vector 0, 1, ... of this length."""
        zero, one = (self.constant(np.array(n, INT64)) for n in (0, 1))
        return self.apply("Range", INT64, zero, length.reshape(), one)


@dataclass(frozen=True, eq=False)
class Value:
    ops: Ops
    handle: Any
    """The tensor's name in an ONNX graph, or the `ITensor`."""
    dtype: DType

    def apply(self, op: str, **attributes: Any) -> Value:
        return self.ops.apply(op, self.dtype, self, **attributes)

    def combine(self, op: str, other: Operand) -> Value:
        dtype = BOOL if op in _COMPARISONS else self.dtype
        return self.ops.apply(op, dtype, self, self.ops.operand(other, self.dtype))

    def __add__(self, other: Operand) -> Value:
        return self.combine("Add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.combine("Sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self.combine("Mul", other)

    def __truediv__(self, other: Operand) -> Value:
        """Integers are rounded towards zero."""
        return self.combine("Div", other)

    def __mod__(self, other: Operand) -> Value:
        return self - self / other * other

    def __gt__(self, other: Value | float) -> Value:
        return self.combine("Greater", other)

    def __lt__(self, other: Value | float) -> Value:
        return self.combine("Less", other)

    def __ge__(self, other: Value | float) -> Value:
        return (self > other) | self.equals(other)  # "not less" would let NaN through

    def __and__(self, other: Value) -> Value:
        return self.combine("And", other)

    def __or__(self, other: Value) -> Value:
        return self.combine("Or", other)

    def __invert__(self) -> Value:
        return self.apply("Not")

    def equals(self, other: Operand) -> Value:
        return self.combine("Equal", other)

    def at_least(self, other: Value | float) -> Value:
        if self.dtype == FLOAT:
            return self.combine("Max", other)
        return self.ops.where(self < other, other, self)  # Max takes integers from opset 12

    def at_most(self, other: Value | float) -> Value:
        if self.dtype == FLOAT:
            return self.combine("Min", other)
        return self.ops.where(self > other, other, self)

    def cast(self, dtype: DType) -> Value:
        return self.ops.apply("Cast", dtype, self)

    def reduce(self, op: str, axis: int) -> Value:
        return self.ops.reduce(f"Reduce{op}", self, axis)

    def any(self, axis: int) -> Value:
        return self.cast(FLOAT).reduce("Max", axis) > 0

    @property
    def shape(self) -> Value:
        return self.ops.apply("Shape", INT64, self)

    def length(self, axis: int) -> Value:
        """As a vector of one element."""
        return self.shape.take([axis], 0)

    def reshape(self, *lengths: Value | int) -> Value:
        """0 keeps that axis's length, and -1 takes the rest."""
        return self.ops.apply("Reshape", self.dtype, self, self.ops.shape(lengths))

    def expand(self, *lengths: Value | int) -> Value:
        """Repeat axes of length 1. Every length is given, those that stay too."""
        return self.ops.apply("Expand", self.dtype, self, self.ops.shape(lengths))

    def transpose(self, *order: int) -> Value:
        return self.apply("Transpose", perm=order)

    def take(self, indices: Value | Sequence[int], axis: int) -> Value:
        """As `numpy.take`."""
        chosen = indices if isinstance(indices, Value) else self.ops.shape(indices)
        return self.ops.apply("Gather", self.dtype, self, chosen, axis=axis)

    def take_along(self, indices: Value, axis: int) -> Value:
        """As `numpy.take_along_axis`, without broadcasting."""
        return self.ops.apply("GatherElements", self.dtype, self, indices, axis=axis)
