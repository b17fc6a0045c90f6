"""A network as an editable view of an ONNX graph: one layer a node or an initializer."""

from __future__ import annotations

from typing import Any, Iterable

import onnx
from onnx import helper

from trtcompat.testing.trt import operators
from trtcompat.testing.trt.layers import Graph, ICastLayer, IIdentityLayer, ILayer, ITensor, item_at
from trtcompat.testing.trt.world import (
    DataType,
    NetworkDefinitionCreationFlag,
    Shape,
)


class INetworkDefinition(Graph):
    name: str = "Unnamed Network 0"

    def __init__(self, builder: Any, flags: int) -> None:
        super().__init__(builder.log)
        self._builder = builder
        self._flags = flags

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
        return item_at(self.layers, index)

    def get_input(self, index: int) -> ITensor | None:
        return item_at(self.inputs, index)

    def get_output(self, index: int) -> ITensor | None:
        return item_at(self.outputs, index)

    def mark_output(self, tensor: ITensor) -> None:
        if tensor not in self.outputs:
            self.outputs.append(tensor)

    def unmark_output(self, tensor: ITensor) -> None:
        self.outputs = [output for output in self.outputs if output is not tensor]
        self.outdate_types()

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
        self.overwrite_types_up_to(input.producer)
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
