"""Replacing the nodes of an ONNX model that name a stock plugin."""

from __future__ import annotations

from typing import Any, Callable

import onnx
from onnx import helper, inliner, numpy_helper

from trtcompat.builder.onnx_graph import FreshNames, opset_of, subgraphs
from trtcompat.builder.stock_plugins.onnx_ops import OLDEST_OPSET, OnnxOps
from trtcompat.builder.stock_plugins.ops import FLOAT, Value
from trtcompat.builder.stock_plugins.table import (
    ROI_ALIGN,
    STOCK_PLUGINS,
    StockPlugin,
    find_stock_plugin,
)
from trtcompat.dtypes import DType, is_floating
from trtcompat.errors import BuildError

Lacks = Callable[[str, str], bool]
"""Whether the plugin of this name and version is missing."""


def replace_nodes(model: onnx.ModelProto, lacks: Lacks) -> bool:
    """Edit the model in place, and say whether any node was replaced."""
    inner = {node.op_type for function in model.functions for node in function.node}
    inner -= {function.name for function in model.functions}
    if any((name == ROI_ALIGN or name in STOCK_PLUGINS) and lacks(name, "1") for name in inner):
        model.CopyFrom(inliner.inline_local_functions(model))  # types and fields vary by call
    return _Replacement(model, lacks).within(model.graph)


class _Replacement:
    def __init__(self, model: onnx.ModelProto, lacks: Lacks) -> None:
        self._model = model
        self._lacks = lacks
        self._names = FreshNames(model.graph)
        self._functions = {function.name for function in model.functions}
        self._opset = opset_of(model)
        self._dtypes: dict[str, DType] = {}

    def within(self, graph: onnx.GraphProto) -> bool:
        changed = any([self.within(body) for body in subgraphs(graph)])  # noqa: C419
        index = 0
        while index < len(graph.node):
            nodes = self._replacement(graph.node[index])
            if nodes:
                del graph.node[index]
                for offset, node in enumerate(nodes):
                    graph.node.insert(index + offset, node)
                changed = True
            index += len(nodes) or 1
        return changed

    def _replacement(self, node: onnx.NodeProto) -> list[onnx.NodeProto]:
        name = node.op_type
        if (onnx.defs.has(name) and name != ROI_ALIGN) or name in self._functions:
            return []
        attributes = {attribute.name: _value_of(attribute) for attribute in node.attribute}
        if name == ROI_ALIGN:
            name, attributes = "ROIAlign_TRT", self._roi_align_fields(attributes)
        version = str(attributes.get("plugin_version", "1"))
        plugin = find_stock_plugin(name, version, attributes.get("plugin_namespace", ""))
        if plugin is None or not self._lacks(node.op_type, version):
            return []
        try:
            return self._nodes_for(plugin, node, plugin.read_fields(attributes))
        except BuildError as error:
            raise BuildError(
                f"Cannot build the {plugin.name} node {node.name!r} from standard layers. {error}"
            ) from None

    def _roi_align_fields(self, attributes: dict[str, Any]) -> dict[str, Any]:
        default = "half_pixel" if self._opset >= 16 else "output_half_pixel"
        shifts = attributes.get("coordinate_transformation_mode", default) == "half_pixel"
        averages = attributes.get("mode", "avg") == "avg"
        return {**attributes, "mode": averages, "coordinate_transformation_mode": shifts}

    def _nodes_for(
        self, plugin: StockPlugin, node: onnx.NodeProto, fields: dict[str, Any]
    ) -> list[onnx.NodeProto]:
        if self._opset < OLDEST_OPSET:
            raise BuildError(
                f"The model has opset {self._opset}. Export it with {OLDEST_OPSET} or later."
            )
        if len(node.output) > (outputs := plugin.count_outputs(fields)):
            raise BuildError(f"It has {len(node.output)} outputs. Give it {outputs}.")
        ops = OnnxOps(self._names, node.name or node.op_type, self._opset)
        inputs = [Value(ops, name, self._dtype(name)) for name in node.input if name]
        for name, result in zip(node.output, plugin.apply(inputs, fields)):
            if name:
                named = self._as_declared(name, result)
                ops.nodes.append(helper.make_node("Identity", [named.handle], [name]))
                self._dtypes[name] = named.dtype
        return ops.nodes

    def _as_declared(self, name: str, result: Value) -> Value:
        """Exporters guess at a plugin's outputs. TensorRT 8 heeded one guess: the type that a
        floating-point output of the model should have."""
        graph = self._model.graph
        for output in graph.output:
            declared = output.type.tensor_type.elem_type
            if output.name == name and declared and is_floating(result.dtype):
                result = result.cast(helper.tensor_dtype_to_np_dtype(declared))
        actual = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(result.dtype), None)
        for value in (*graph.output, *graph.value_info):
            if value.name == name:
                value.type.CopyFrom(actual)
        return result

    def _dtype(self, name: str) -> DType:
        if name not in self._dtypes:
            self._dtypes.update(_inferred_dtypes(self._model))
        return self._dtypes.get(name, FLOAT)


def _value_of(attribute: onnx.AttributeProto) -> Any:
    if attribute.type == attribute.TENSOR:
        return numpy_helper.to_array(attribute.t)
    value = helper.get_attribute_value(attribute)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _inferred_dtypes(model: onnx.ModelProto) -> dict[str, DType]:
    """Inferred on a copy without the weights, which may be gigabytes."""
    graph = model.graph
    weights = [
        helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer
    ]
    bare = helper.make_graph(graph.node, "bare", [*graph.input, *weights], [])
    imported = {opset.domain for opset in model.opset_import}
    domains = {node.domain for node in graph.node} - imported
    opsets = [*model.opset_import, *(helper.make_opsetid(domain, 1) for domain in domains)]
    copy = helper.make_model(bare, opset_imports=opsets, functions=model.functions)
    dtypes: dict[str, DType] = {}
    graphs = [graph, onnx.shape_inference.infer_shapes(copy).graph]
    for each in graphs:
        graphs.extend(subgraphs(each))
        for value in (*each.input, *each.value_info):
            if value.type.tensor_type.elem_type:
                dtypes[value.name] = helper.tensor_dtype_to_np_dtype(
                    value.type.tensor_type.elem_type
                )
    return dtypes
