"""The network: its inputs, its outputs and its list of layers."""

from __future__ import annotations

from typing import Any

import onnx

from trtcompat.dtypes import Array
from trtcompat.testing.trt import graphs, operators
from trtcompat.testing.trt.by_hand.adding import Adding
from trtcompat.testing.trt.layers import ILayer, ITensor, item_at
from trtcompat.testing.trt.world import (
    DataType,
    HasLog,
    NetworkDefinitionCreationFlag,
    Shape,
    WeightsArray,
)


class INetworkDefinition(Adding, HasLog):
    name: str = "Unnamed Network 0"

    def __init__(self, builder: HasLog, flags: int) -> None:
        world = builder.log.world
        explicit, strong = (
            bool(flags & world.mask("NetworkDefinitionCreationFlag", flag))
            for flag in ("EXPLICIT_BATCH", "STRONGLY_TYPED")
        )
        super().__init__(
            builder.log,
            implicit_batch=world.major < 10 and not explicit,
            strongly_typed=world.major >= 11 or strong,
        )
        self._builder, self._flags = builder, flags
        self._weight_names: dict[tuple[int, int], tuple[str, int]] = {}
        self.marked_refittable: set[str] = set()

    @property
    def builder(self) -> Any:
        return self.log.world.to_python("Builder", self._builder)

    @property
    def flags(self) -> int:
        return self._flags

    def get_flag(self, flag: NetworkDefinitionCreationFlag) -> bool:
        is_set = self._flags & self.world.mask("NetworkDefinitionCreationFlag", flag)
        return self.strongly_typed if flag == "STRONGLY_TYPED" else bool(is_set)

    @property
    def has_implicit_batch_dimension(self) -> bool:
        return self.implicit_batch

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
        if tensor in self.inputs:
            text = f"Tensor {tensor.name} cannot be both input and output"
            self.log.error("INetworkDefinition::markOutput", text, 4)
        elif tensor not in self.outputs:
            self.outputs.append(tensor)

    def unmark_output(self, tensor: ITensor) -> None:
        self.outputs = [output for output in self.outputs if output is not tensor]
        self.outdate_types()

    def add_input(self, name: str, dtype: DataType, shape: Shape) -> ITensor | None:
        if any(tensor.name == name for tensor in self.inputs):
            self.log.error("INetworkDefinition::addInput", f"Duplicate input name {name}")
            return None
        if self.implicit_batch and -1 in shape:
            self.log.error("INetworkDefinition::addInput", "A dynamic shape needs explicit batch")
            return None
        key = f"(Input {len(self.layers)}, {len(self.inputs)}) {name}"
        tensor = self.declare_input(graphs.declare(key, operators.ELEMENT_TYPES[dtype], shape))
        tensor.name = name
        return tensor

    def remove_tensor(self, tensor: ITensor) -> None:
        if any(tensor in layer.inputs for layer in self.layers) or tensor in self.outputs:
            self.log.error("INetworkDefinition::removeTensor", f"{tensor.name} is still in use")
        else:
            self.inputs = [other for other in self.inputs if other is not tensor]

    def declare_input(self, declared: onnx.ValueInfoProto) -> ITensor:
        tensor = ITensor(self, declared.name, None)
        tensor.declared, tensor.name = declared, declared.name
        self.inputs.append(tensor)
        return tensor

    def set_weights_name(self, weights: WeightsArray, name: str) -> bool:
        """Weights are known by their address, and only the layers so far get the name."""
        place = weights.ctypes.data, weights.size
        if any(name == known and at != place for at, (known, _) in self._weight_names.items()):
            text = f"The same name {name} has been used for different sets of weights."
            return self.log.error("INetworkDefinition::setWeightsName", text)
        self._weight_names[place] = name, len(self.layers)
        return True

    def name_of(self, weights: Array, layer: ILayer) -> str | None:
        name, layers = self._weight_names.get((weights.ctypes.data, weights.size), (None, 0))
        return name if layer in self.layers[:layers] else None

    def mark_weights_refittable(self, name: str) -> bool:
        self.marked_refittable.add(name)
        return True

    def unmark_weights_refittable(self, name: str) -> bool:
        self.marked_refittable.discard(name)
        return True

    def are_weights_marked_refittable(self, name: str) -> bool:
        return name in self.marked_refittable
