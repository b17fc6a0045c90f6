"""What all layers that are added by hand share."""

from __future__ import annotations

import math
from typing import Any, Callable, ClassVar, Iterable, Mapping, Sequence

import numpy as np
from onnx import TensorProto, helper

from trtcompat.dtypes import Array
from trtcompat.testing.trt import graphs, operators
from trtcompat.testing.trt.by_hand.old_limits import OLD_LIMITS
from trtcompat.testing.trt.emitting import FLOAT, INT32, INT64, Emitter, Value, require
from trtcompat.testing.trt.layers import (
    Graph,
    HeldWeights,
    ILayer,
    ITensor,
    Lowered,
    forget,
    item_at,
)
from trtcompat.testing.trt.parsed import ParsedLayer
from trtcompat.testing.trt.world import Shape, settings_of
from trtcompat.testing.unsimulated import refuse

Checks = Mapping[str, Callable[[Any, Any], object]]
NO_WEIGHTS = np.empty(0, np.float32)
HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


class HandLayer(ILayer):
    title = ""  # in the name of an unnamed layer, if it is not that of the class
    output_count = 1
    #: A value that fails its setting's check is logged, and the setting stays as it was.
    checks: ClassVar[Checks] = {}

    def __init__(self, network: Graph, inputs: Iterable[ITensor | None], **settings: Any) -> None:
        keys = [f"(Layer {len(network.layers)}) output {n}" for n in range(self.output_count)]
        super().__init__(network, self.title or type(self).__name__[1:-5], inputs, keys)
        self.g = Emitter("", network.opset)
        self._held: list[HeldWeights] = []
        self._shape_inputs: list[str] = []
        for name, value in settings.items():
            setattr(self, name, value)
        self.complete()

    def complete(self) -> None:
        """Give the settings whose defaults follow from the others, or from the input."""

    @property
    def default_axis(self) -> int:
        """The first input's third from the end."""
        return max(len(self.known_inputs()[0].shape or ()) - 3, 0)

    def __setattr__(self, name: str, value: Any) -> None:
        if not self.checks.get(name, lambda *_: True)(self, value):
            self.network.log.error(type(self).__name__, f"Parameter check failed: {name} = {value}")
            return
        super().__setattr__(name, value)
        if self.is_setting(name):
            forget([self])
            self.network.outdate_types(self)

    @classmethod
    def is_setting(cls: type, name: str) -> bool:
        return name in settings_of(cls) and name not in settings_of(ILayer)

    def emit(self, *operands: Any) -> Value | Sequence[Value]:
        """Takes a `Value` for each input, or None for one that is not set."""
        raise NotImplementedError

    def lower(self) -> Lowered:
        self.g = Emitter(f"(Layer {self.index}) ", self.network.opset)
        self._held, self._shape_inputs = [], []
        operands = self.operands()
        for kind, reason, applies in OLD_LIMITS if self.network.world.release <= (8, 5) else ():
            require(kind != self.kind or not applies(self, *operands), reason)
        emitted = self.emit(*operands)
        results = dict(zip(self.outputs, [emitted] if isinstance(emitted, Value) else emitted))
        named = [helper.make_node("Identity", [v.name], [t.key]) for t, v in results.items()]
        nodes = [*self.g.nodes, *named]
        infos = {
            tensor.key: graphs.Info(value.element_type, value.known_shape).named_after(tensor.key)
            for tensor, value in results.items()
        }
        if any(info.dims is None for info in infos.values()):
            for tensor in self.known_inputs():
                if isinstance(tensor.producer, ParsedLayer) and tensor.inferred.shape is None:
                    raise refuse(f"Adding to {tensor.name!r} is not simulated: onnx finds no rank.")
            found = self.infer(nodes, self.inputs)
            infos = {k: found.get(k, v) if v.dims is None else v for k, v in infos.items()}
        require(all(info.dims is not None for info in infos.values()), "Its inputs do not fit.")
        return Lowered(nodes, infos, self._held, self._shape_inputs)

    def operands(self) -> list[Value | None]:
        return [self.operand(tensor) if tensor else None for tensor in self.inputs]

    def operand(self, tensor: ITensor) -> Value:
        """The tensor in the type that the layer computes with."""
        info = tensor.inferred
        value = Value(self.g, tensor.key, info.element_type, info.shape)
        if self.network.strongly_typed:
            return value
        if tensor.is_network_input:
            value = value.cast(operators.ELEMENT_TYPES[tensor.dtype])
        kind, old = value.element_type, self.network.world.major < 10
        if kind == TensorProto.INT8:
            return (value.cast(FLOAT) * tensor.int8_step).shaped(value.shape)
        mixed = any(other.inferred.element_type == FLOAT for other in self.known_inputs())
        if kind in HALVES and (old or mixed):
            return value.cast(FLOAT)
        return value.cast(INT32) if kind == INT64 and old else value

    def hold(self, role: str, array: Array, shape: Sequence[int], beside: Value | None) -> Value:
        """Weights as a constant that can be refitted. One length of `shape` may be -1."""
        count = math.prod(shape)
        fits = array.size == count or (count < 0 < array.size and array.size % count == 0)
        require(
            fits, f"{role.lower()} weights has count {array.size} but {abs(count)} was expected"
        )
        value = self.g.constant(array.reshape(shape))
        self._held.append(HeldWeights(value.name, role, array))
        if beside is None or self.network.strongly_typed:
            return value
        return value.cast(beside.element_type)

    def lengths(self, index: int, setting: Shape | None) -> tuple[Value, list[int | None]]:
        """A setting, or the shape tensor that replaces it, with the values known before a run."""
        tensor = item_at(self.inputs, index)
        if tensor is None:
            require(setting is not None, f"Input {index} is not set.")
            return self.g.integers(setting or ()), list(setting or ())
        require(not self.network.implicit_batch, "A shape tensor needs explicit batch.")
        self._shape_inputs.append(tensor.key)
        value = self.operand(tensor).cast(INT64)
        require(-1 not in value.shape, "A shape tensor must have a fixed length.")
        return value, tensor.known_values()


def as_shape(lengths: Iterable[int | None]) -> Shape:
    return tuple(-1 if length is None else length for length in lengths)


def axes_in(mask: int, rank: int) -> list[int]:
    require(0 < mask < 1 << rank, f"The axes {mask:#b} do not fit a tensor of rank {rank}.")
    return [axis for axis in range(rank) if mask >> axis & 1]


def only_axis_in(mask: int, rank: int) -> int:
    axis, *others = axes_in(mask, rank)
    require(not others, "Exactly one axis must be chosen.")
    return axis


def require_alike(*operands: Value) -> None:
    """TensorRT broadcasts lengths of 1, and adds no axes."""
    shapes = [list(operand.shape) for operand in operands]
    fit = all(len(set(lengths) - {1, -1}) < 2 for lengths in zip(*shapes))
    require(fit and len(set(map(len, shapes))) == 1, f"The dimensions {shapes} do not broadcast.")
    require(len({x.element_type for x in operands}) == 1, "The inputs have different types.")
