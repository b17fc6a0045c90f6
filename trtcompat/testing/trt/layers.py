"""A network's layers, and the tensors between them."""

from __future__ import annotations

from typing import Any, Iterable, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

from trtcompat.testing.trt import graphs, operators
from trtcompat.testing.trt.values import Weights
from trtcompat.testing.trt.world import (
    DataType,
    ElementWiseOperation,
    LayerType,
    Log,
    Shape,
    TensorLocation,
)

T = TypeVar("T")


class Graph:
    """The part of a network that its layers and tensors use."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.layers: list[ILayer] = []
        self.inputs: list[ITensor] = []
        self.outputs: list[ITensor] = []
        self.header = onnx.ModelProto()  # the parsed model without its graph
        self.inferred_layers = 0
        self._inferred: dict[str, graphs.Info] | None = None

    def edited(self) -> None:
        self._inferred = None

    def outdate_types(self, changed: ILayer | None = None) -> None:
        """From the changed layer on, or else from the start."""
        first = 0 if changed is None else self.layers.index(changed)
        self.inferred_layers = min(self.inferred_layers, first)

    def overwrite_types_up_to(self, last: ILayer | None) -> None:
        """Up to TensorRT 9, inferring types undid what was assigned to unmarked tensors."""
        if last is None or self.log.world.major >= 10:
            return
        for layer in self.layers[self.inferred_layers : self.layers.index(last) + 1]:
            self.inferred_layers += 1
            for tensor in layer.outputs:
                if not tensor.is_network_output:
                    tensor.assigned_dtype = layer.converts_to

    def nodes(self) -> list[onnx.NodeProto]:
        """In running order: a layer that was added last may feed an earlier one."""
        ordered: dict[ILayer, onnx.NodeProto] = {}

        def visit(layer: ILayer | None) -> None:
            if layer is not None and layer not in ordered:
                for tensor in filter(None, layer.inputs):
                    visit(tensor.producer)
                ordered[layer] = layer.node

        for layer in self.layers:
            visit(layer)
        return list(ordered.values())

    def inferred(self) -> dict[str, graphs.Info]:
        if self._inferred is None:
            declared = [tensor.declared for tensor in self.inputs]
            self._inferred = graphs.infer(self.header, self.nodes(), declared)
        return self._inferred


class ITensor:
    name: str
    allowed_formats: int = 1
    location: TensorLocation = "DEVICE"

    def __init__(self, network: Graph, key: str, producer: ILayer | None) -> None:
        self.network = network
        self.key = self.name = key  # the graph goes by the key, so renaming is free
        self.producer = producer
        self.declared = onnx.ValueInfoProto(name=key)  # inputs only
        self.assigned_dtype: str | None = None

    @property
    def info(self) -> graphs.Info:
        self.network.overwrite_types_up_to(self.producer)
        return self.network.inferred().get(self.key, graphs.UNKNOWN)

    @property
    def dtype(self) -> DataType:
        name = operators.DATA_TYPES.get(self.info.element_type, "FLOAT")
        if self.network.log.world.major >= 10:
            is_io = self.is_network_input or self.is_network_output
            return self.assigned_dtype if self.assigned_dtype and is_io else name
        if name == "HALF" and self.producer and self.producer.node.op_type != "Cast":
            name = "FLOAT"
        return self.assigned_dtype or ("INT32" if name == "INT64" else name)

    @dtype.setter
    def dtype(self, dtype: DataType) -> None:
        self.assigned_dtype = dtype

    @property
    def shape(self) -> Shape | None:
        return self.info.shape

    @shape.setter
    def shape(self, shape: Shape) -> None:
        if self.is_network_input:
            self.declared = helper.make_tensor_value_info(
                self.key, self.info.element_type, [None if n < 0 else n for n in shape]
            )
            self.network.edited()
            self.network.outdate_types()

    @property
    def is_network_input(self) -> bool:
        return self in self.network.inputs

    @property
    def is_network_output(self) -> bool:
        return self in self.network.outputs

    @property
    def is_shape_tensor(self) -> bool:
        return self.key in graphs.shape_tensors(self.network.nodes())

    @property
    def is_execution_tensor(self) -> bool:
        return self.is_network_output or not self.is_shape_tensor

    def get_dimension_name(self, index: int) -> str | None:
        return self.declared.type.tensor_type.shape.dim[index].dim_param or None

    def set_dimension_name(self, index: int, name: str) -> None:
        self.declared.type.tensor_type.shape.dim[index].dim_param = name


class ILayer:
    """Serves every layer class. Precision requests are kept, and the graph's own types run."""

    name: str
    metadata: str = ""

    def __init__(
        self, network: Graph, node: onnx.NodeProto, inputs: Iterable[ITensor | None]
    ) -> None:
        self.network = network
        self.node = node
        self.name = node.name or f"(Unnamed Layer* {len(network.layers)}) [{node.op_type}]"
        self.inputs = list(inputs)
        self.outputs = [ITensor(network, key, self) for key in node.output]
        self._precision: str | None = None
        self._output_types: dict[int, str] = {}

    @property
    def type(self) -> LayerType:
        kind = operators.LAYER_TYPES.get(self.node.op_type, "UNARY")
        return kind if kind in self.network.log.world.enums["LayerType"] else "IDENTITY"

    @property
    def num_inputs(self) -> int:
        return len(self.inputs)

    @property
    def num_outputs(self) -> int:
        return len(self.outputs)

    def get_input(self, index: int) -> ITensor | None:
        return item_at(self.inputs, index)

    def get_output(self, index: int) -> ITensor | None:
        return item_at(self.outputs, index)

    def set_input(self, index: int, tensor: ITensor) -> None:
        replaced, self.inputs[index] = self.inputs[index], tensor
        if index < len(self.node.input):
            self.node.input[index] = tensor.key
        elif replaced:
            graphs.rename_in_bodies(self.node, replaced.key, tensor.key)
        self.network.edited()
        self.network.outdate_types()

    @property
    def op(self) -> ElementWiseOperation:
        return operators.ELEMENTWISE[self.node.op_type]

    @property
    def kernel(self) -> Any:
        """Empty, as on a real layer whose weights are among its inputs."""
        return np.empty(0, np.float32)

    bias = scale = shift = power = kernel

    @property
    def weights(self) -> Any:
        return graphs.constant_value(self.node).ravel()

    @weights.setter
    def weights(self, weights: Any) -> None:
        native = getattr(weights, "_native", None)
        values = native.array if isinstance(native, Weights) else np.asarray(weights)
        value = numpy_helper.from_array(values.reshape(graphs.constant_value(self.node).shape))
        self.node = helper.make_node("Constant", [], self.node.output, value=value)
        self.network.edited()

    @property
    def precision(self) -> DataType:
        return self._precision or "FLOAT"

    @precision.setter
    def precision(self, precision: DataType) -> None:
        self._precision = precision

    @property
    def precision_is_set(self) -> bool:
        return self._precision is not None

    def reset_precision(self) -> None:
        self._precision = None

    def get_output_type(self, index: int) -> DataType:
        return self._output_types.get(index) or self.outputs[index].dtype

    def set_output_type(self, index: int, dtype: DataType) -> None:
        self._output_types[index] = dtype
        if self.converts_to:
            self.network.outdate_types(self)

    @property
    def converts_to(self) -> str | None:
        return self._output_types.get(0) if self.node.op_type == "Identity" else None

    def output_type_is_set(self, index: int) -> bool:
        return index in self._output_types

    def reset_output_type(self, index: int) -> None:
        self._output_types.pop(index, None)


ICastLayer = ILayer
IIdentityLayer = ILayer


def item_at(items: list[T], index: int) -> T | None:
    return items[index] if 0 <= index < len(items) else None
