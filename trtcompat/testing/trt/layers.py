"""A network's graph: layers, the tensors between them, and their types and shapes.

Each layer stands for a few ONNX nodes. They are written when something is asked of its outputs,
and forgotten when the layer, or one before it, changes.
"""

from __future__ import annotations

import itertools
import math
from typing import Callable, Iterable, NamedTuple, Sequence, TypeVar

import onnx
from onnx import helper

from trtcompat.dtypes import Array
from trtcompat.testing.trt import graphs, operators
from trtcompat.testing.trt.emitting import InvalidLayer
from trtcompat.testing.trt.world import DataType, LayerType, Log, Shape, TensorLocation

T = TypeVar("T")
OPSET = 17  # of a network that no parser has filled


class HeldWeights(NamedTuple):
    key: str  # of the Constant node
    role: str
    array: Array | None = None  # what the program gave, by which it may name them


class Lowered(NamedTuple):
    nodes: list[onnx.NodeProto]
    infos: dict[str, graphs.Info]
    weights: Sequence[HeldWeights] = ()
    shape_inputs: Sequence[str] = ()  # beyond those that the nodes show
    error: str = ""


class Graph:
    """The part of a network that its layers and tensors use."""

    def __init__(self, log: Log, *, implicit_batch: bool, strongly_typed: bool) -> None:
        self.log, self.world = log, log.world
        self.implicit_batch, self.strongly_typed = implicit_batch, strongly_typed
        self.layers: list[ILayer] = []
        self.inputs: list[ITensor] = []
        self.outputs: list[ITensor] = []
        # A model without its graph.
        self.header = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", OPSET)])
        self.inferred_layers = 0
        self.is_building = False
        self.serials = itertools.count()

    @property
    def opset(self) -> int:
        imports = self.header.opset_import
        return next((each.version for each in imports if each.domain in ("", "ai.onnx")), OPSET)

    def outdate_types(self, changed: ILayer | None = None) -> None:
        """From the changed layer on, or else from the start."""
        self.inferred_layers = min(self.inferred_layers, changed.index if changed else 0)

    def overwrite_types_up_to(self, last: ILayer | None) -> None:
        """Up to TensorRT 9, inferring types undid what was assigned to unmarked tensors."""
        if last is None or self.world.major >= 10:
            return
        for layer in self.layers[self.inferred_layers : last.index + 1]:
            self.inferred_layers += 1
            for tensor in layer.outputs:
                if not tensor.is_network_output:
                    tensor.assigned_dtype = layer.converts_to

    def live_layers(self) -> list[ILayer]:
        """Those that the outputs need, in running order."""
        checks = [layer for layer in self.layers if layer.kind == "ASSERTION"]
        return in_order([*producers(self.outputs), *checks], lambda layer: layer.needs())

    def shape_tensors(self, layers: Sequence[ILayer]) -> set[str]:
        named = [key for layer in layers for key in layer.lowered.shape_inputs]
        return graphs.shape_tensors(nodes_of(layers), named)


class ITensor:
    allowed_formats: int

    def __init__(self, network: Graph, key: str, producer: ILayer | None) -> None:
        self.network = network
        self.key = key  # the graph goes by the key, so renaming is free
        self.given_name = ""
        self.serial = next(network.serials)
        self.allowed_formats = network.world.mask(
            "TensorFormat", *network.world.enums["TensorFormat"]
        )
        self.is_shared = False  # by the items of an implicit batch
        self.producer = producer
        self.consumers: list[ILayer] = []  # and former ones
        self.declared = onnx.ValueInfoProto(name=key)  # inputs only
        self.assigned_dtype: str | None = None
        self.range: tuple[float, float] | None = None

    @property
    def name(self) -> str:
        if self.given_name or self.producer is None:
            return self.given_name
        index = self.producer.outputs.index(self)
        layer = self.producer.name if self.network.world.major >= 10 else self.producer.first_name
        return f"{layer}_output" + (f" ({index})" if index else "")

    @name.setter
    def name(self, name: str) -> None:
        self.given_name = name

    @property
    def inferred(self) -> graphs.Info:
        if self.producer is None:
            return graphs.info_of(self.declared)
        return self.producer.lowered.infos.get(self.key, graphs.UNKNOWN)

    @property
    def info(self) -> graphs.Info:
        """As the program asks for it, which has side effects."""
        self.network.overwrite_types_up_to(self.producer)
        return self.inferred

    @property
    def holds_lengths(self) -> bool:
        """Small, and made of constants and shapes alone."""
        shape = self.inferred.shape
        small = shape is not None and 0 <= math.prod(shape) <= graphs.LARGEST_SHAPE_CONSTANT
        return small and self.producer is not None and not self.producer.reads_data

    def known_values(self) -> list[int | None]:
        """Of a shape tensor, with None for each that is known only in a run."""
        nodes, leaves = with_history([self])
        shapes = {leaf.key: leaf.inferred.shape for leaf in leaves}
        known = graphs.known_values(self.network.header, nodes, shapes, self.key)
        return known or [None] * math.prod(self.inferred.shape or ())

    @property
    def dtype(self) -> DataType:
        name = operators.DATA_TYPES.get(self.info.element_type, "FLOAT")
        if self.network.world.major >= 10:
            is_io = self.is_network_input or self.is_network_output
            return self.assigned_dtype if self.assigned_dtype and is_io else name
        if name in ("HALF", "INT8") and self.producer and not self.producer.casts:
            name = "FLOAT"
        return self.assigned_dtype or ("INT32" if name == "INT64" else name)

    @dtype.setter
    def dtype(self, dtype: DataType) -> None:
        self.assigned_dtype = dtype
        forget(self.consumers if self.is_network_input else ())

    @property
    def shape(self) -> Shape | None:
        return self.info.shape

    @shape.setter
    def shape(self, shape: Shape) -> None:
        if self.is_network_input:
            self.declared = graphs.declare(self.key, self.info.element_type, shape)
            forget(self.consumers)
            self.network.outdate_types()

    @property
    def location(self) -> TensorLocation:
        return "DEVICE"

    @location.setter
    def location(self, location: TensorLocation) -> None:
        if location != "DEVICE":
            self.network.log.error("ITensor::setLocation", "only kDEVICE is supported")

    @property
    def broadcast_across_batch(self) -> bool:
        is_constant = self.producer is not None and self.producer.kind == "CONSTANT"
        return self.is_shared or (is_constant and self.network.implicit_batch)

    @broadcast_across_batch.setter
    def broadcast_across_batch(self, shared: bool) -> None:
        self.is_shared = shared

    @property
    def dynamic_range(self) -> tuple[float, float] | None:
        return self.range

    @dynamic_range.setter
    def dynamic_range(self, bounds: tuple[float, float]) -> None:
        if not self.set_dynamic_range(*bounds):
            raise ValueError("Error in set dynamic range")

    def set_dynamic_range(self, min: float, max: float) -> bool:
        if min <= max:
            self.range = (min, max)
        return min <= max

    def reset_dynamic_range(self) -> None:
        self.range = None

    @property
    def int8_step(self) -> float:
        """What 1 stands for where the tensor is an INT8 input or output."""
        return max(map(abs, self.range)) / 127 if self.range else 1.0

    @property
    def is_network_input(self) -> bool:
        return self in self.network.inputs

    @property
    def is_network_output(self) -> bool:
        return self in self.network.outputs

    @property
    def is_shape_tensor(self) -> bool:
        layers = in_order(self.network.layers, lambda layer: layer.sources())
        return self.key in self.network.shape_tensors(layers)

    @property
    def is_execution_tensor(self) -> bool:
        return self.is_network_output or not self.is_shape_tensor

    def get_dimension_name(self, index: int) -> str | None:
        return self.declared.type.tensor_type.shape.dim[index].dim_param or None

    def set_dimension_name(self, index: int, name: str) -> None:
        self.declared.type.tensor_type.shape.dim[index].dim_param = name


class ILayer:
    name: str
    metadata: str = ""
    kind = ""  # a member of LayerType
    casts = False

    def __init__(
        self, network: Graph, title: str, inputs: Iterable[ITensor | None], keys: Iterable[str]
    ) -> None:
        self.network, self.index = network, len(network.layers)
        self.name = self.first_name = f"(Unnamed Layer* {self.index}) [{title}]"
        self.inputs = list(inputs)
        self.outputs = [ITensor(network, key, self) for key in keys]
        self.cached: Lowered | None = None
        self.reads_data = True
        self._precision: str | None = None
        self._output_types: dict[int, str] = {}
        for tensor in filter(None, self.inputs):
            tensor.consumers.append(self)
        network.layers.append(self)

    def lower(self) -> Lowered:
        raise NotImplementedError

    @property
    def lowered(self) -> Lowered:
        if self.cached is None:
            for layer in in_order([self], lambda at: [s for s in at.sources() if not s.cached]):
                layer.refresh()
        assert self.cached is not None
        return self.cached

    def refresh(self) -> None:
        self.reads_data = self.kind != "SHAPE" and not all(
            tensor.holds_lengths for tensor in self.known_inputs()
        )
        try:
            self.cached = self.lower()
        except InvalidLayer as error:
            self.cached = Lowered([], {}, error=f"{self.name}: {error}")

    def known_inputs(self) -> list[ITensor]:
        """Those that are computed before it."""
        return list(filter(None, self.inputs))

    def sources(self) -> list[ILayer]:
        """The layers whose outputs decide this one's types and shapes."""
        return producers(self.known_inputs())

    def needs(self) -> list[ILayer]:
        """The layers whose nodes must come before this one's."""
        return self.sources()

    def infer(
        self, nodes: Sequence[onnx.NodeProto], inputs: Iterable[ITensor | None]
    ) -> dict[str, graphs.Info]:
        known = {
            t.key: t.inferred for t in filter(None, inputs) if t.inferred is not graphs.UNKNOWN
        }
        declared = [info.declare(key) for key, info in known.items()]
        found = graphs.infer(self.network.header, nodes, declared)
        return {t.key: found[t.key].named_after(t.key) for t in self.outputs if t.key in found}

    @property
    def type(self) -> LayerType:
        return self.kind if self.kind in self.network.world.enums["LayerType"] else "IDENTITY"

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
        self.inputs += [None] * (index + 1 - len(self.inputs))
        self.inputs[index] = tensor
        tensor.consumers.append(self)
        forget([self])
        self.network.outdate_types()

    @property
    def precision(self) -> DataType:
        return self._precision or "FLOAT"

    @precision.setter
    def precision(self, precision: DataType) -> None:
        self._precision = precision

    @property
    def precision_is_set(self) -> bool:
        return self._precision is not None

    @property
    def requested_types(self) -> set[str]:
        """For its arithmetic and its results."""
        return {*filter(None, [self._precision]), *self._output_types.values()}

    def reset_precision(self) -> None:
        self._precision = None

    def get_output_type(self, index: int) -> DataType:
        return self._output_types.get(index) or self.outputs[index].dtype

    def set_output_type(self, index: int, dtype: DataType) -> None:
        self._output_types[index] = dtype
        if self.converts_to:
            forget([self])
            self.network.outdate_types(self)

    @property
    def converts_to(self) -> str | None:
        return self._output_types.get(0) if self.kind in ("FILL", "IDENTITY") else None

    def output_type_is_set(self, index: int) -> bool:
        return index in self._output_types

    def reset_output_type(self, index: int) -> None:
        self._output_types.pop(index, None)
        forget([self])


def in_order(last: Iterable[T], before: Callable[[T], Iterable[T]]) -> list[T]:
    """Each after those before it. It does not recurse, since networks are deep."""
    ordered, seen = [], set()
    stack = [(item, False) for item in reversed(list(last))]
    while stack:
        item, ready = stack.pop()
        if ready:
            ordered.append(item)
        elif item not in seen:
            seen.add(item)
            stack += [(item, True), *((other, False) for other in reversed(list(before(item))))]
    return ordered


def forget(changed: Iterable[ILayer]) -> None:
    def followers(layer: ILayer) -> list[ILayer]:
        return [other for tensor in layer.outputs for other in tensor.consumers if other.cached]

    for layer in in_order(changed, followers):
        layer.cached = None


def with_history(tensors: Iterable[ITensor | None]) -> tuple[list[onnx.NodeProto], list[ITensor]]:
    """The nodes that compute the shape tensors among these, and the tensors that then remain."""

    def is_followed(tensor: ITensor | None) -> bool:
        is_sequence = tensor is not None and not tensor.inferred.element_type
        return is_sequence or (tensor is not None and tensor.holds_lengths)

    def followed(among: Iterable[ITensor | None]) -> list[ILayer]:
        return producers(filter(is_followed, among))

    given = list(tensors)
    layers = in_order(followed(given), lambda layer: followed(layer.inputs))
    read = dict.fromkeys([*given, *(tensor for layer in layers for tensor in layer.inputs)])
    return nodes_of(layers), [t for t in filter(None, read) if t.producer not in layers]


def producers(tensors: Iterable[ITensor | None]) -> list[ILayer]:
    return [tensor.producer for tensor in tensors if tensor and tensor.producer]


def nodes_of(layers: Iterable[ILayer]) -> list[onnx.NodeProto]:
    return [node for layer in layers for node in layer.lowered.nodes]


def item_at(items: list[T], index: int) -> T | None:
    return items[index] if 0 <= index < len(items) else None
