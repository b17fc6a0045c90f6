"""Questions about an ONNX graph, and putting one together for onnxruntime."""

from __future__ import annotations

import math
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from trtcompat.dtypes import Array
from trtcompat.extras import require_onnxruntime
from trtcompat.testing.trt.operators import DATA_DEPENDENT, SHAPE_INPUTS
from trtcompat.testing.trt.world import Shape

LARGEST_SHAPE_CONSTANT = 64  # elements; shape inference needs no bigger constant's values
SAMPLE_LENGTHS = (2, 5040)  # a value that is the same for both does not follow a dynamic length
_HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_ROUNDING = ("Add", "Clip", "Conv", "Div", "Einsum", "Gemm", "MatMul", "Mul", "Softmax", "Sub")
NARROW_FLOATS = (TensorProto.BFLOAT16, TensorProto.FLOAT8E4M3FN)


class Info(NamedTuple):
    element_type: int
    dims: tuple[int | str, ...] | None  # a string names a length that is not known yet

    @property
    def shape(self) -> Shape | None:
        if self.dims is None:
            return None
        return tuple(dim if isinstance(dim, int) else -1 for dim in self.dims)

    def declare(self, key: str) -> onnx.ValueInfoProto:
        dims = None if self.dims is None else [dim if dim != "" else None for dim in self.dims]
        return helper.make_tensor_value_info(key, self.element_type, dims)

    def named_after(self, key: str) -> Info:
        """Each inference numbers its unknown lengths anew, which would make them look equal."""
        if self.dims is None:
            return self
        dims = (
            f"{key}[{axis}]" if dim == -1 or str(dim).startswith("unk__") else dim
            for axis, dim in enumerate(self.dims)
        )
        return Info(self.element_type, tuple(dims))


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
    return {value.name: info_of(value) for value in (*graph.value_info, *graph.input)}


def declare(key: str, element_type: int, shape: Shape) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(key, element_type, [None if n < 0 else n for n in shape])


def info_of(value: onnx.ValueInfoProto) -> Info:
    tensor_type = value.type.tensor_type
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


def open_session(model: bytes) -> Any:
    onnxruntime = require_onnxruntime("The simulator")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1  # no pool to start, or to lose in a fork
    options.enable_cpu_mem_arena = False
    options.enable_mem_reuse = False  # with dynamic shapes, 1.17 reuses buffers that are in use
    # Beyond this level onnxruntime swaps in integer kernels that round otherwise.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    # That one breaks a graph in which an Identity feeds both an output's Identity and another node.
    return onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=["EliminateIdentity"]
    )


def known_values(
    header: onnx.ModelProto,
    nodes: Sequence[onnx.NodeProto],
    shapes: Mapping[str, Shape | None],
    key: str,
) -> list[int | None] | None:
    """What nodes make of these tensors' shapes, with None where a dynamic length plays a part."""
    results = []
    for sample in SAMPLE_LENGTHS:
        lengths = {
            name: [n if n >= 0 else sample * (axis + 1) for axis, n in enumerate(shape)]
            for name, shape in shapes.items()
            if shape is not None
        }
        fixed = [_with_shape_known(node, lengths) for node in nodes]
        try:
            session = open_session(assemble(header, fixed, [], [key]).SerializeToString())
            results.append(session.run(None, {})[0].ravel().tolist())
        except Exception:  # it reads data too; onnxruntime's exceptions share no base
            return None
    return [int(first) if first == second else None for first, second in zip(*results)]


def _with_shape_known(node: onnx.NodeProto, shapes: Mapping[str, list[int]]) -> onnx.NodeProto:
    if node.op_type != "Shape" or node.input[0] not in shapes:
        return node
    part = {attribute.name: attribute.i for attribute in node.attribute}
    lengths = np.array(shapes[node.input[0]][part.get("start") : part.get("end")], np.int64)
    return helper.make_node("Constant", [], node.output, value=numpy_helper.from_array(lengths))


def with_constants(model: bytes, values: Mapping[str, Array]) -> bytes:
    parsed = onnx.load_model_from_string(model)
    for node in parsed.graph.node:
        for each in (node, *body_nodes(node)):
            if each.op_type == "Constant" and each.output[0] in values:
                old = constant_value(each)
                value = values[each.output[0]].reshape(old.shape).astype(old.dtype)
                each.attribute[0].CopyFrom(
                    helper.make_attribute("value", numpy_helper.from_array(value))
                )
    return bytes(parsed.SerializeToString())


def constant_value(node: onnx.NodeProto) -> Array:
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


def shape_tensors(nodes: Sequence[onnx.NodeProto], known: Iterable[str]) -> set[str]:
    """Tensors whose values decide a shape."""
    found = set(known)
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


def round_to(graph: onnx.GraphProto, types: Mapping[str, int]) -> None:
    """Pass each of these float32 tensors through a narrower type."""
    for index, node in reversed(list(enumerate(graph.node))):
        for position, name in enumerate(node.output):
            if name in types:
                node.output[position], narrow = f"{name} (wide)", f"{name} (narrow)"
                down = helper.make_node("Cast", [node.output[position]], [narrow], to=types[name])
                up = helper.make_node("Cast", [narrow], [name], to=TensorProto.FLOAT)
                graph.node.insert(index + 1, down)
                graph.node.insert(index + 2, up)


def round_halves(graph: onnx.GraphProto, inferred: dict[str, Info]) -> None:
    """Round each 16-bit result, so that it can overflow. onnxruntime would keep it in float32."""

    def halves(names: Sequence[str]) -> list[tuple[int, str, int]]:
        types = (inferred.get(name, UNKNOWN).element_type for name in names)
        return [(i, names[i], kind) for i, kind in enumerate(types) if kind in _HALVES]

    for index, node in reversed(list(enumerate(graph.node))):
        types = {inferred.get(name, UNKNOWN).element_type for name in node.input if name}
        if node.op_type in _ROUNDING and halves(node.output) and len(types) == 1:
            for position, name, kind in halves(node.output):
                node.output[position] = wide = f"{name} (computed)"
                graph.node.insert(index + 1, helper.make_node("Cast", [wide], [name], to=kind))
            for position, name, _ in halves(node.input):
                node.input[position] = wide = f"{name} (for {node.output[0]}, {position})"
                cast = helper.make_node("Cast", [name], [wide], to=TensorProto.FLOAT)
                graph.node.insert(index, cast)


def widen_floats(graph: onnx.GraphProto) -> None:
    """Compute bf16 and fp8 in float32, since onnxruntime has few CPU kernels for them."""
    for value in graph.input:
        if value.type.tensor_type.elem_type in NARROW_FLOATS:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for index, node in reversed(list(enumerate(graph.node))):
        for attribute in node.attribute:
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i in NARROW_FLOATS:
                rounded, node.input[0] = node.input[0], f"{node.output[0]} (rounded)"
                cast = helper.make_node("Cast", [rounded], [node.input[0]], to=attribute.i)
                attribute.i = TensorProto.FLOAT
                graph.node.insert(index, cast)
            elif attribute.t.data_type == TensorProto.BFLOAT16:
                values = numpy_helper.to_array(attribute.t).astype(np.float32)
                attribute.t.CopyFrom(numpy_helper.from_array(values))
