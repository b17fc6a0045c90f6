"""A network's layers, and the tensors between them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterable, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

from trtcompat.testing.trt import graphs, operators
from trtcompat.testing.trt.values import Weights
from trtcompat.testing.trt.world import (
    DataType,
    ElementWiseOperation,
    LayerType,
    Shape,
    TensorLocation,
)

if TYPE_CHECKING:
    from trtcompat.testing.trt.network import INetworkDefinition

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
