"""`Ops` as layers of a network, for TensorRT 10 and later."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from trtcompat.backends.library import Library
from trtcompat.builder.stock_plugins.ops import BOOL, INT64, Ops, Step, Value
from trtcompat.dtypes import Array, DType, numpy_dtype
from trtcompat.errors import BuildError

_ELEMENTWISE = {
    **{op: op.upper() for op in ("And", "Div", "Equal", "Greater", "Less", "Max", "Min", "Or")},
    "Add": "SUM",
    "Mul": "PROD",
    "Sub": "SUB",
}
_UNARY = ("Erf", "Exp", "Floor", "Log", "Not", "Sqrt")
_ACTIVATIONS = ("Sigmoid", "Tanh")
_REDUCTIONS = {"ReduceMax": "MAX", "ReduceMean": "AVG", "ReduceMin": "MIN", "ReduceSum": "SUM"}
_DATA_TYPES = ("FLOAT", "HALF", "INT32", "INT64", "BOOL", "BF16")


class LayerOps(Ops):
    def __init__(self, library: Library, network: Any) -> None:
        """`network` is the view with only TensorRT's own attributes."""
        self.weights: list[Array] = []
        """TensorRT does not copy them, so they must live as long as the network."""
        self._trt = library.trt
        self._own = library.unpatched
        self._network = network

    def value(self, tensor: Any) -> Value:
        return Value(self, tensor, numpy_dtype(self._own(tensor).dtype))

    def constant(self, array: Array) -> Value:
        self.weights.append(np.ascontiguousarray(array))
        weights = self.weights[-1] if array.size else self._trt.Weights(self._type(array.dtype))
        layer = self._network.add_constant(array.shape, weights)
        return Value(self, self._output(layer), array.dtype)

    def apply(self, op: str, dtype: DType, *inputs: Value, **attributes: Any) -> Value:
        layer = self._layer(op, dtype, [value.handle for value in inputs], **attributes)
        return Value(self, self._output(layer), dtype)

    def reduce(self, op: str, source: Value, axis: int) -> Value:
        operation = getattr(self._trt.ReduceOperation, _REDUCTIONS[op])
        layer = self._network.add_reduce(source.handle, operation, 1 << axis, True)
        return Value(self, self._output(layer), source.dtype)

    def top(self, rows: Value, count: int) -> tuple[Value, Value]:
        layer = self._network.add_topk(rows.handle, self._trt.TopKOperation.MAX, count, 1 << 1)
        columns = self.value(self._output(layer, 1)).cast(INT64)
        return Value(self, self._output(layer), rows.dtype), columns

    def repeat(self, step: Step, state: Sequence[Value]) -> Sequence[Value]:
        first = [self.constant(np.array(True, BOOL)), *state]
        loop = self._own(self._network.add_loop())
        recurrences = [loop.add_recurrence(value.handle) for value in first]
        current = [Value(self, self._output(r), v.dtype) for r, v in zip(recurrences, first)]
        loop.add_trip_limit(current[0].handle, self._trt.TripLimit.WHILE)
        goes_on, following = step(current[1:])
        for recurrence, value in zip(recurrences, [goes_on, *following]):
            self._own(recurrence).set_input(1, value.handle)
        last = self._trt.LoopOutput.LAST_VALUE
        return [
            Value(self, self._output(loop.add_loop_output(value.handle, last)), value.dtype)
            for value in current[1:]
        ]

    def _layer(
        self, op: str, dtype: DType, inputs: list[Any], axis: int = 0, perm: Sequence[int] = ()
    ) -> Any:
        trt, network = self._trt, self._network
        if op in _ELEMENTWISE:
            operation = getattr(trt.ElementWiseOperation, _ELEMENTWISE[op])
            return network.add_elementwise(*self._of_one_rank(inputs), operation)
        if op in _UNARY:
            return network.add_unary(*inputs, getattr(trt.UnaryOperation, op.upper()))
        if op in _ACTIVATIONS:
            return network.add_activation(*inputs, getattr(trt.ActivationType, op.upper()))
        adders = {
            "Cast": lambda: network.add_cast(*inputs, self._type(dtype)),
            "Concat": lambda: self._set(network.add_concatenation(inputs), axis=axis),
            "Expand": lambda: self._expand(*inputs),
            "Gather": lambda: network.add_gather(*inputs, axis),
            "GatherElements": lambda: self._set(
                network.add_gather_v2(*inputs, trt.GatherMode.ELEMENT), axis=axis
            ),
            "Range": lambda: self._range(inputs[1]),
            "Reshape": lambda: self._connect(network.add_shuffle(inputs[0]), {1: inputs[1]}),
            "ScatterND": lambda: network.add_scatter(*inputs, trt.ScatterMode.ND),
            "ScatterElements": lambda: self._set(
                network.add_scatter(*inputs, trt.ScatterMode.ELEMENT), axis=axis
            ),
            "Shape": lambda: network.add_shape(*inputs),
            "Transpose": lambda: self._set(network.add_shuffle(*inputs), first_transpose=perm),
            "Where": lambda: network.add_select(*self._of_one_rank(inputs)),
        }
        return adders[op]()

    def _expand(self, source: Any, shape: Any) -> Any:
        """A slice whose stride is 0 along the axes of length 1."""
        rank = len(self._own(source).shape)
        strides = (self.value(source).shape > 1).cast(INT64)
        layer = self._network.add_slice(source, (0,) * rank, (1,) * rank, (1,) * rank)
        return self._connect(layer, {2: shape, 3: strides.handle})

    def _range(self, length: Any) -> Any:
        layer = self._network.add_fill((1,), self._trt.FillOperation.LINSPACE, self._type(INT64))
        start = self.constant(np.array(0, INT64))
        inputs = (Value(self, length, INT64).reshape(1), start, self.shape([1]))
        return self._connect(layer, {slot: value.handle for slot, value in enumerate(inputs)})

    def _of_one_rank(self, tensors: list[Any]) -> list[Any]:
        shapes = [tuple(self._own(tensor).shape) for tensor in tensors]
        rank = max(map(len, shapes))
        return [
            tensor
            if len(shape) == rank
            else self.value(tensor).reshape(*(1,) * (rank - len(shape)), *shape).handle
            for tensor, shape in zip(tensors, shapes)
        ]

    def _type(self, dtype: DType) -> Any:
        members = (getattr(self._trt.DataType, name) for name in _DATA_TYPES)
        return next(member for member in members if numpy_dtype(member) == dtype)

    def _set(self, layer: Any, **properties: Any) -> Any:
        for name, value in properties.items():
            setattr(self._own(_accepted(layer)), name, value)
        return layer

    def _connect(self, layer: Any, inputs: dict[int, Any]) -> Any:
        for slot, tensor in inputs.items():
            self._own(_accepted(layer)).set_input(slot, tensor)
        return layer

    def _output(self, layer: Any, index: int = 0) -> Any:
        return self._own(_accepted(layer)).get_output(index)


def _accepted(layer: Any) -> Any:
    if layer is None:
        raise BuildError("TensorRT refused a layer for it. Check the shapes of its inputs.")
    return layer
