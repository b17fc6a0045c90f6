"""Questions about an ONNX graph, and putting one together for onnxruntime."""

from __future__ import annotations

import math
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from trtcompat.testing.trt.operators import DATA_DEPENDENT, SHAPE_INPUTS
from trtcompat.testing.trt.world import Shape

LARGEST_SHAPE_CONSTANT = 64  # elements; shape inference needs no bigger constant's values
NARROW_FLOATS = (TensorProto.BFLOAT16, TensorProto.FLOAT8E4M3FN)


class Info(NamedTuple):
    element_type: int
    dims: tuple[int | str, ...] | None  # a string names a length that is not known yet

    @property
    def shape(self) -> Shape | None:
        if self.dims is None:
            return None
        return tuple(dim if isinstance(dim, int) else -1 for dim in self.dims)


UNKNOWN = Info(TensorProto.FLOAT, None)


def infer(
    header: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], inputs: Sequence[onnx.ValueInfoProto]
) -> dict[str, Info]:
    """The type and shape of every tensor. As in TensorRT, only the inputs' declarations count."""
    light, declared = [], list(inputs)
    for node in nodes:
        value = node.attribute[0].t if node.op_type == "Constant" else None
        if value and math.prod(value.dims) > LARGEST_SHAPE_CONSTANT:
            name, dims = node.output[0], list(value.dims)
            declared.append(helper.make_tensor_value_info(name, value.data_type, dims))
        else:
            light.append(node)
    model = assemble(header, light, declared, [])
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    return {
        value.name: _info(value.type.tensor_type) for value in (*graph.value_info, *graph.input)
    }


def _info(tensor_type: Any) -> Info:
    dims = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param
        for dim in tensor_type.shape.dim
    )
    return Info(tensor_type.elem_type, dims if tensor_type.HasField("shape") else None)


def assemble(
    header: onnx.ModelProto,
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[str],
) -> onnx.ModelProto:
    model = onnx.ModelProto()
    model.CopyFrom(header)
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    model.graph.CopyFrom(helper.make_graph(nodes, "network", inputs, results))
    return model


def constant_value(node: onnx.NodeProto) -> Any:
    value = helper.get_attribute_value(node.attribute[0])
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def body_nodes(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    """The nodes inside an If, a Loop or a Scan, at any depth."""
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield inner
            yield from body_nodes(inner)


def rename_in_bodies(node: onnx.NodeProto, old: str, new: str) -> None:
    for inner in body_nodes(node):
        inner.input[:] = [new if name == old else name for name in inner.input]


def shape_tensors(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    """Tensors whose values decide a shape."""
    found: set[str] = set()
    for node in reversed(nodes):
        positions = SHAPE_INPUTS.get(node.op_type, ())
        found.update(name for index, name in enumerate(node.input) if index in positions)
        if node.op_type not in {"Shape", "Size", *DATA_DEPENDENT} and found & set(node.output):
            found.update(node.input)
    return found


def data_dependent_tensors(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    found: set[str] = set()
    for node in nodes:
        if node.op_type in DATA_DEPENDENT or found & set(node.input):
            found.update(node.output)
    return found


def widen_floats(graph: onnx.GraphProto) -> None:
    """Compute bf16 and fp8 in float32, since onnxruntime has few CPU kernels for them."""
    for value in graph.input:
        if value.type.tensor_type.elem_type in NARROW_FLOATS:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for node in graph.node:
        for attribute in node.attribute:
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i in NARROW_FLOATS:
                attribute.i = TensorProto.FLOAT
            elif attribute.t.data_type == TensorProto.BFLOAT16:
                values = numpy_helper.to_array(attribute.t).astype(np.float32)
                attribute.t.CopyFrom(numpy_helper.from_array(values))
