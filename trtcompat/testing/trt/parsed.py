"""A layer that is one node of a parsed model, or one of its initializers."""

from __future__ import annotations

from typing import Any, Iterable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from trtcompat.dtypes import Array
from trtcompat.testing.trt import graphs, operators
from trtcompat.testing.trt.layers import (
    Graph,
    HeldWeights,
    ILayer,
    ITensor,
    Lowered,
    forget,
    producers,
    with_history,
)
from trtcompat.testing.trt.world import Shape
from trtcompat.testing.unsimulated import refuse

# The inputs that real TensorRT's parser gives a layer as its weights.
_ROLES = dict.fromkeys(("Conv", "ConvTranspose"), ("", "KERNEL", "BIAS"))
_OPERATIONS = {
    operator: operation
    for table in (operators.ELEMENTWISE, operators.UNARY, operators.REDUCE, operators.ACTIVATIONS)
    for operation, operator in table.items()
}
# The real parser makes several layers of these, of which this is the main one.
_OPERATIONS.update(
    GlobalAveragePool="AVG",
    GlobalMaxPool="MAX",
    HardSwish="HARD_SIGMOID",
    ReduceL2="SUM",
    Sum="SUM",
)


class ParsedLayer(ILayer):
    def __init__(
        self, network: Graph, node: onnx.NodeProto, inputs: Iterable[ITensor | None]
    ) -> None:
        super().__init__(network, node.op_type, inputs, node.output)
        self.node = node
        self.name = node.name or self.name
        self.kind = operators.LAYER_TYPES.get(node.op_type, "UNARY")
        self.casts = node.op_type == "Cast"
        self._parsed_inputs = list(self.inputs)
        for tensor in self.outputs:
            tensor.name = tensor.key

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise refuse(f"`{name}` of a layer that was parsed from ONNX is not simulated.")

    def set_input(self, index: int, tensor: ITensor) -> None:
        if index >= len(self.inputs):
            raise refuse("A further input of a parsed layer is not simulated.")
        super().set_input(index, tensor)

    def lower(self) -> Lowered:
        nodes = [self.node] if self.inputs == self._parsed_inputs else self._rewired()
        history, leaves = with_history(self.inputs)  # ONNX follows the values of shape tensors
        infos = self.infer([*history, *nodes], leaves)
        if self.node.op_type in ("ConstantOfShape", "Expand", "Reshape"):
            infos = {key: self._with_known_lengths(key, info) for key, info in infos.items()}
        return Lowered(nodes, infos, self._held_weights())

    def _with_known_lengths(self, key: str, info: graphs.Info) -> graphs.Info:
        """ONNX follows few operators, and none before opset 13."""
        data, wanted = self.known_inputs()[0], self.known_inputs()[-1]
        if -1 not in (info.shape or (-1,)) or -1 in (wanted.inferred.shape or (-1,)):
            return info
        known = wanted.known_values()
        if self.node.op_type == "Expand":  # where a 1 keeps the input's length
            if data.inferred.shape is None:
                return info
            known = [None] * (len(data.inferred.shape) - len(known)) + known
            known = [None if n == 1 else n for n in known]
        dims = zip(known, info.dims or [-1] * len(known))
        lengths = tuple(new if new and new > 0 else old for new, old in dims)
        return graphs.Info(info.element_type, lengths).named_after(key)

    def _rewired(self) -> list[onnx.NodeProto]:
        node, casts = onnx.NodeProto(), []
        node.CopyFrom(self.node)
        for index, (old, new) in enumerate(zip(self._parsed_inputs, self.inputs)):
            if new is None or new is old:
                continue
            key = new.key
            if old and not self.network.strongly_typed:
                key, wanted = f"(Layer {self.index}) input {index}", old.inferred.element_type
                casts.append(helper.make_node("Cast", [new.key], [key], to=wanted))
            if index < len(node.input):
                node.input[index] = key
            elif old:
                graphs.rename_in_bodies(node, old.key, key)
        return [*casts, node]

    def _held_weights(self) -> list[HeldWeights]:
        if self.kind == "CONSTANT":
            return [HeldWeights(self.outputs[0].key, "CONSTANT")]
        return [
            HeldWeights(tensor.key, role)
            for tensor, role in zip(self.inputs, _ROLES.get(self.node.op_type, ()))
            if role and tensor and tensor.producer and tensor.producer.kind == "CONSTANT"
        ]

    def _attribute(self, name: str, default: Any) -> Any:
        found = (each for each in self.node.attribute if each.name == name)
        return next(map(helper.get_attribute_value, found), default)

    @property
    def op(self) -> str:
        """An operator that TensorRT has no one layer for looks like a harmless unary layer."""
        return _OPERATIONS.get(self.node.op_type, "SIGN")

    function = op

    @property
    def alpha(self) -> float:
        return self._coefficient(0, "alpha", "min")

    @property
    def beta(self) -> float:
        return self._coefficient(1, "beta", "gamma", "max")

    def _coefficient(self, index: int, *names: str) -> float:
        value = operators.ACTIVATION_DEFAULTS.get(self.op, (0.0, 0.0))[index]
        for name in names:
            value = self._attribute(name, value)
        for source in producers(self.inputs[1 + index : 2 + index]):  # a Clip's bound
            if isinstance(source, ParsedLayer) and source.kind == "CONSTANT":
                value = source.weights[0]
        return float(value)

    @property
    def num_groups(self) -> int:
        return int(self._attribute("group", 1))

    @property
    def op0(self) -> str:
        return "TRANSPOSE" if self._attribute("transA", 0) else "NONE"

    @property
    def op1(self) -> str:
        return "TRANSPOSE" if self._attribute("transB", 0) else "NONE"

    @property
    def first_transpose(self) -> Shape:
        reverse = range(len(self.shape or ()))[::-1] if self.node.op_type == "Transpose" else ()
        order = self._attribute("perm", reverse)
        return (*order, *range(len(order), 8))

    @property
    def second_transpose(self) -> Shape:
        return tuple(range(8))

    @property
    def kernel(self) -> Array:
        """Empty, as on a real layer whose weights are among its inputs."""
        return np.empty(0, np.float32)

    bias = scale = shift = power = kernel

    @property
    def shape(self) -> Shape | None:
        return self.outputs[0].inferred.shape

    @property
    def weights(self) -> Array:
        return graphs.constant_value(self.node).ravel()

    @weights.setter
    def weights(self, weights: Array) -> None:
        value = numpy_helper.from_array(weights.reshape(graphs.constant_value(self.node).shape))
        self.node = helper.make_node("Constant", [], self.node.output, value=value)
        forget([self])
