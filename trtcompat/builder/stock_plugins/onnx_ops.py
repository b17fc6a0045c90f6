"""`Ops` as ONNX nodes, for any opset from 11."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from trtcompat.builder.onnx_graph import FreshNames
from trtcompat.builder.stock_plugins.ops import BOOL, INT64, Ops, Step, Value
from trtcompat.dtypes import Array, DType

OLDEST_OPSET = 11


class OnnxOps(Ops):
    def __init__(self, names: FreshNames, prefix: str, opset: int) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._names = names
        self._prefix = prefix
        self._opset = opset
        self._count = 0

    def constant(self, array: Array) -> Value:
        return self.apply("Constant", array.dtype, value=numpy_helper.from_array(array))

    def apply(self, op: str, dtype: DType, *inputs: Value, **attributes: Any) -> Value:
        if op == "Cast":
            attributes["to"] = helper.np_dtype_to_tensor_dtype(dtype)
        return self._add(op, [dtype], [value.handle for value in inputs], **attributes)[0]

    def reduce(self, op: str, source: Value, axis: int) -> Value:
        if self._opset >= (13 if op == "ReduceSum" else 18):
            return self.apply(op, source.dtype, source, self.shape([axis]))
        return source.apply(op, axes=[axis])

    def top(self, rows: Value, count: int) -> tuple[Value, Value]:
        inputs = [rows.handle, self.shape([count]).handle]
        values, columns = self._add("TopK", [rows.dtype, INT64], inputs, axis=1)
        return values, columns

    def repeat(self, step: Step, state: Sequence[Value]) -> Sequence[Value]:
        dtypes = [value.dtype for value in state]
        inputs = ["", self.constant(np.array(True)).handle, *(value.handle for value in state)]
        arguments = [self._value("Loop", dtype) for dtype in (INT64, BOOL, *dtypes)]
        outside, self.nodes = self.nodes, []
        goes_on, following = step(arguments[2:])
        ports = [list(map(_declared, side)) for side in (arguments, [goes_on, *following])]
        for scalar in (*ports[0][:2], ports[1][0]):
            scalar.type.tensor_type.shape.SetInParent()
        body = helper.make_graph(self.nodes, self._name("body"), ports[0], ports[1])
        self.nodes = outside
        return self._add("Loop", dtypes, inputs, body=body)

    def _add(
        self, op: str, dtypes: Sequence[DType], inputs: Sequence[str], **attributes: Any
    ) -> list[Value]:
        outputs = [self._value(op, dtype) for dtype in dtypes]
        names = [value.handle for value in outputs]
        self.nodes.append(helper.make_node(op, inputs, names, names[0], **attributes))
        return outputs

    def _value(self, op: str, dtype: DType) -> Value:
        return Value(self, self._name(op), dtype)

    def _name(self, op: str) -> str:
        self._count += 1
        return self._names.like(f"{self._prefix}/{op}_{self._count}")


def _declared(value: Value) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(value.handle, element_type, None)
