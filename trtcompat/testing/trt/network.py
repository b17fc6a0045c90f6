"""A network as an editable view of an ONNX graph: one layer a node or an initializer."""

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
    NetworkDefinitionCreationFlag,
    Shape,
    TensorLocation,
)

T = TypeVar("T")


class ITensor:
    name: str
    allowed_formats: int = 1
    location: TensorLocation = "DEVICE"

    def __init__(self, network: INetworkDefinition, key: str, producer: ILayer | None) -> None:
        self.network = network
        self.key = self.name = key  # the graph goes by the key, so renaming is free
        self.producer = producer
        self.declared = onnx.ValueInfoProto(name=key)  # inputs only
        self.assigned_dtype: str | None = None

    @property
    def info(self) -> graphs.Info:
        return self.network.inferred().get(self.key, graphs.UNKNOWN)

    @property
    def dtype(self) -> DataType:
        name = operators.DATA_TYPES.get(self.info.element_type, "FLOAT")
        narrowed = "INT32" if name == "INT64" and self.network.log.world.major < 10 else name
        return self.assigned_dtype or narrowed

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
        self, network: INetworkDefinition, node: onnx.NodeProto, inputs: Iterable[ITensor | None]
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
        return _item(self.inputs, index)

    def get_output(self, index: int) -> ITensor | None:
        return _item(self.outputs, index)

    def set_input(self, index: int, tensor: ITensor) -> None:
        replaced, self.inputs[index] = self.inputs[index], tensor
        if index < len(self.node.input):
            self.node.input[index] = tensor.key
        elif replaced:
            graphs.rename_in_bodies(self.node, replaced.key, tensor.key)
        self.network.edited()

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

    def output_type_is_set(self, index: int) -> bool:
        return index in self._output_types

    def reset_output_type(self, index: int) -> None:
        self._output_types.pop(index, None)


ICastLayer = ILayer
IIdentityLayer = ILayer


class INetworkDefinition:
    name: str = "Unnamed Network 0"

    def __init__(self, builder: Any, flags: int) -> None:
        self._builder = builder
        self._flags = flags
        self.log: Log = builder.log
        self.layers: list[ILayer] = []
        self.inputs: list[ITensor] = []
        self.outputs: list[ITensor] = []
        self.header = onnx.ModelProto()  # the parsed model without its graph
        self._inferred: dict[str, graphs.Info] | None = None

    @property
    def builder(self) -> Any:
        return self.log.world.to_python("Builder", self._builder)

    @property
    def flags(self) -> int:
        return self._flags

    def get_flag(self, flag: NetworkDefinitionCreationFlag) -> bool:
        always = flag == "STRONGLY_TYPED" and self.log.world.major >= 11
        return always or bool(
            self._flags & self.log.world.mask("NetworkDefinitionCreationFlag", flag)
        )

    @property
    def has_implicit_batch_dimension(self) -> bool:
        return self.log.world.major < 10 and not self.get_flag("EXPLICIT_BATCH")

    @property
    def has_explicit_precision(self) -> bool:
        return False

    @property
    def num_layers(self) -> int:
        return len(self.layers)

    @property
    def num_inputs(self) -> int:
        return len(self.inputs)

    @property
    def num_outputs(self) -> int:
        return len(self.outputs)

    def __len__(self) -> int:
        return len(self.layers)

    def __getitem__(self, index: int) -> ILayer:
        return self.layers[index]

    def get_layer(self, index: int) -> ILayer | None:
        return _item(self.layers, index)

    def get_input(self, index: int) -> ITensor | None:
        return _item(self.inputs, index)

    def get_output(self, index: int) -> ITensor | None:
        return _item(self.outputs, index)

    def mark_output(self, tensor: ITensor) -> None:
        if tensor not in self.outputs:
            self.outputs.append(tensor)

    def unmark_output(self, tensor: ITensor) -> None:
        self.outputs = [output for output in self.outputs if output is not tensor]

    def add_input(self, name: str, dtype: DataType, shape: Shape) -> ITensor | None:
        if any(tensor.name == name for tensor in self.inputs):
            self.log.error("INetworkDefinition::addInput", f"Duplicate input name {name}")
            return None
        key = f"(Input {len(self.layers)}, {len(self.inputs)}) {name}"
        dims = [None if length < 0 else length for length in shape]
        element_type = operators.ELEMENT_TYPES[dtype]
        tensor = self.declare_input(helper.make_tensor_value_info(key, element_type, dims))
        tensor.name = name
        return tensor

    def remove_tensor(self, tensor: ITensor) -> None:
        if any(tensor in layer.inputs for layer in self.layers) or tensor in self.outputs:
            self.log.error("INetworkDefinition::removeTensor", f"{tensor.name} is still in use")
        else:
            self.inputs = [other for other in self.inputs if other is not tensor]

    def add_cast(self, input: ITensor, to_type: DataType) -> ICastLayer:
        return self._add_unary("Cast", input, to=operators.ELEMENT_TYPES[to_type])

    def add_identity(self, input: ITensor) -> IIdentityLayer:
        return self._add_unary("Identity", input)

    def _add_unary(self, op_type: str, source: ITensor, **attributes: Any) -> ILayer:
        output = f"(Unnamed Layer* {len(self.layers)}) [{op_type}]_output"
        return self.add_node(
            helper.make_node(op_type, [source.key], [output], **attributes), [source]
        )

    def declare_input(self, declared: onnx.ValueInfoProto) -> ITensor:
        tensor = ITensor(self, declared.name, None)
        tensor.declared = declared
        self.inputs.append(tensor)
        self.edited()
        return tensor

    def add_node(self, node: onnx.NodeProto, inputs: Iterable[ITensor | None]) -> ILayer:
        self.layers.append(ILayer(self, node, inputs))
        self.edited()
        return self.layers[-1]

    def edited(self) -> None:
        self._inferred = None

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


def _item(items: list[T], index: int) -> T | None:
    return items[index] if 0 <= index < len(items) else None
