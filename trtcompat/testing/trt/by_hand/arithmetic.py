"""Layers that compute element by element, or along axes."""

from __future__ import annotations

import math
from typing import Callable, ClassVar

from trtcompat.testing.trt import operators
from trtcompat.testing.trt.by_hand.base import (
    NO_WEIGHTS,
    Checks,
    HandLayer,
    axes_in,
    only_axis_in,
    require_alike,
)
from trtcompat.testing.trt.emitting import FLOAT, INTEGERS, Value, require
from trtcompat.testing.trt.operators import LARGEST
from trtcompat.testing.trt.world import (
    ActivationType,
    CumulativeOperation,
    DataType,
    ElementWiseOperation,
    MatrixOperation,
    ReduceOperation,
    ScaleMode,
    Shape,
    UnaryOperation,
    WeightsArray,
)
from trtcompat.testing.unsimulated import refuse

ROUNDER = 1.5 * 2**23  # a float32 of this size has no fraction; Round came only with opset 11
_BOOLEAN = ("AND", "OR", "XOR", "EQUAL", "GREATER", "LESS")
_ACTIVATIONS: dict[str, Callable[[Value, float, float], Value]] = {
    "RELU": lambda x, a, b: x.op("Relu"),
    "SIGMOID": lambda x, a, b: x.op("Sigmoid"),
    "TANH": lambda x, a, b: x.op("Tanh"),
    "LEAKY_RELU": lambda x, a, b: x.op("LeakyRelu", alpha=a),
    "ELU": lambda x, a, b: x.op("Elu", alpha=a),
    "SELU": lambda x, a, b: x.op("Selu", alpha=a, gamma=b),
    "SOFTSIGN": lambda x, a, b: x.op("Softsign"),
    "SOFTPLUS": lambda x, a, b: (x * b).op("Softplus") * a,
    "CLIP": lambda x, a, b: x.cast(FLOAT).clip(a, b).cast(x.element_type),
    "HARD_SIGMOID": lambda x, a, b: x.op("HardSigmoid", alpha=a, beta=b),
    "SCALED_TANH": lambda x, a, b: (x * b).op("Tanh") * a,
    "THRESHOLDED_RELU": lambda x, a, b: x.where(x > a, 0),
    "GELU_ERF": lambda x, a, b: ((x / math.sqrt(2)).op("Erf") + 1) * x / 2,
    "GELU_TANH": lambda x, a, b: (
        (((x * x * x * 0.044715 + x) * math.sqrt(2 / math.pi)).op("Tanh") + 1) * x / 2
    ),
}


class IConstantLayer(HandLayer):
    kind = "CONSTANT"
    shape: Shape
    weights: WeightsArray

    def emit(self) -> Value:
        return self.hold("CONSTANT", self.weights, self.shape, None)


class IIdentityLayer(HandLayer):
    kind = "IDENTITY"

    def complete(self) -> None:
        self.network.overwrite_types_up_to(self.known_inputs()[0].producer)

    def emit(self, x: Value) -> Value:
        return x.cast(operators.ELEMENT_TYPES[self.converts_to]) if self.converts_to else x


class ICastLayer(HandLayer):
    kind, casts = "CAST", True
    to_type: DataType

    def emit(self, x: Value) -> Value:
        return x.cast(operators.ELEMENT_TYPES[self.to_type])


class IActivationLayer(HandLayer):
    kind = "ACTIVATION"
    function: ActivationType
    alpha: float
    beta: float

    def complete(self) -> None:
        self.alpha, self.beta = operators.ACTIVATION_DEFAULTS.get(self.function, (0.0, 0.0))

    def emit(self, x: Value) -> Value:
        return _ACTIVATIONS[self.function](x, self.alpha, self.beta).shaped(x.shape)


class IParametricReLULayer(HandLayer):
    kind, title = "PARAMETRIC_RELU", "Parametric ReLU"

    def emit(self, x: Value, slopes: Value) -> Value:
        require_alike(x, slopes)
        return (x * slopes).where(x < 0, x).shaped(x.shape)


class IUnaryLayer(HandLayer):
    kind = "UNARY"
    op: UnaryOperation

    def emit(self, x: Value) -> Value:
        return x.op(operators.UNARY[self.op]).shaped(x.shape)


class IElementWiseLayer(HandLayer):
    kind = "ELEMENTWISE"
    op: ElementWiseOperation = "SUM"
    checks: ClassVar[Checks] = {
        "op": lambda layer, op: op not in _BOOLEAN or not layer.network.implicit_batch
    }

    def emit(self, a: Value, b: Value) -> Value:
        require_alike(a, b)
        if self.op.endswith("DIV") and a.element_type in INTEGERS:
            b = b.where(~b.op("Equal", 0), 1)  # a zero kills the process in older onnxruntimes
        if self.op == "FLOOR_DIV":
            return (a - a % b) / b if a.element_type in INTEGERS else (a / b).op("Floor")
        return a.op(operators.ELEMENTWISE[self.op], b)


class ISelectLayer(HandLayer):
    kind = "SELECT"

    def emit(self, condition: Value, then: Value, otherwise: Value) -> Value:
        require_alike(then, otherwise)
        require(condition.rank == then.rank, "The condition has another rank.")
        return then.where(condition, otherwise)


class IScaleLayer(HandLayer):
    kind = "SCALE"
    mode: ScaleMode
    shift: WeightsArray = NO_WEIGHTS
    scale: WeightsArray = NO_WEIGHTS
    power: WeightsArray = NO_WEIGHTS
    channel_axis: int = -1
    checks: ClassVar[Checks] = {  # from 10 on, a power cannot be taken away again
        "power": lambda it, power: power.size or not it.power.size or it.network.world.major < 10
    }

    def complete(self) -> None:
        if self.channel_axis < 0:
            self.channel_axis = self.default_axis

    def emit(self, x: Value) -> Value:
        item = x.shape[self.channel_axis :]
        channels = (*item[:1], *[1] * (len(item) - 1))
        shape = {"UNIFORM": (), "CHANNEL": channels, "ELEMENTWISE": item}[self.mode]
        result = x
        for name, op_type in (("scale", "Mul"), ("shift", "Add"), ("power", "Pow")):
            if getattr(self, name).size:
                result = result.op(op_type, self.hold(name.upper(), getattr(self, name), shape, x))
        return result.shaped(x.shape)


class IQuantizeLayer(HandLayer):
    """As arithmetic, since older opsets quantize with one scale only."""

    kind = "QUANTIZE"
    axis: int = -1
    to_type: DataType = "INT8"

    def complete(self) -> None:
        if self.network.world.major >= 11 and "to_type" not in vars(self):
            self.network.layers.remove(self)
            raise TypeError("incompatible function arguments. Give output_type.")

    def emit(self, x: Value, scale: Value, zero_point: Value | None = None) -> Value:
        if self.to_type != "INT8":
            raise refuse(f"Quantizing to {self.to_type} by hand is not simulated.")
        steps = (x.cast(FLOAT) / self.along_axis(scale, x)).clip(-128, 127)
        return (steps + ROUNDER - ROUNDER).cast(operators.ELEMENT_TYPES["INT8"]).shaped(x.shape)

    def along_axis(self, scale: Value, x: Value) -> Value:
        count = math.prod(scale.shape)
        if count == 1:
            return scale.cast(FLOAT).reshape(())
        fits = 0 <= self.axis < x.rank and x.shape[self.axis] in (count, -1)
        require(fits, f"{count} scales do not fit axis {self.axis} of {list(x.shape)}.")
        return scale.cast(FLOAT).reshape([-1] + [1] * (x.rank - 1 - self.axis))


class IDequantizeLayer(IQuantizeLayer):
    kind = "DEQUANTIZE"
    to_type: DataType = "FLOAT"

    def emit(self, x: Value, scale: Value, zero_point: Value | None = None) -> Value:
        values = x.cast(FLOAT) * self.along_axis(scale, x)
        return values.cast(operators.ELEMENT_TYPES[self.to_type]).shaped(x.shape)


class IMatrixMultiplyLayer(HandLayer):
    kind, title = "MATRIX_MULTIPLY", "Matrix Multiply"
    op0: MatrixOperation
    op1: MatrixOperation

    def emit(self, a: Value, b: Value) -> Value:
        rank = a.rank + (self.op0 == "VECTOR")
        require(2 <= rank == b.rank + (self.op1 == "VECTOR"), "The inputs have different ranks.")
        require(a.element_type == b.element_type, "The inputs have different types.")
        swapped = [*range(rank - 2), rank - 1, rank - 2]
        matrices, added = [], []
        for x, op, axis in ((a, self.op0, rank - 2), (b, self.op1, rank - 1)):
            added += [axis] * (op == "VECTOR")
            matrix = x.unsqueeze(axis) if op == "VECTOR" else x
            matrices.append(matrix.transpose(swapped) if op == "TRANSPOSE" else matrix)
        return self.g.op("MatMul", *matrices).squeeze(*added)


class IEinsumLayer(HandLayer):
    kind = "EINSUM"
    equation: str

    def emit(self, *operands: Value) -> Value:
        result = self.g.op("Einsum", *operands, equation=self.equation)
        terms, arrow, kept = self.equation.replace(" ", "").partition("->")
        if "." in terms:
            return result
        axes = terms.replace(",", "")
        lengths = dict(zip(axes, (length for x in operands for length in x.shape)))
        kept = kept if arrow else "".join(sorted(axis for axis in axes if axes.count(axis) == 1))
        return result.shaped([lengths.get(axis, -1) for axis in kept])


class IReduceLayer(HandLayer):
    kind = "REDUCE"
    op: ReduceOperation
    axes: int
    keep_dims: bool

    def emit(self, x: Value) -> Value:
        axes = axes_in(self.axes, x.rank)
        return x.op(operators.REDUCE[self.op], axes=axes, keepdims=int(self.keep_dims))


class ICumulativeLayer(HandLayer):
    kind = "CUMULATIVE"
    op: CumulativeOperation
    exclusive: bool
    reverse: bool

    def emit(self, x: Value, axis: Value) -> Value:
        total = x.op("CumSum", axis, exclusive=int(self.exclusive), reverse=int(self.reverse))
        return total.shaped(x.shape)


class ISoftMaxLayer(HandLayer):
    kind, title = "SOFTMAX", "Softmax"
    axes: int
    checks: ClassVar[Checks] = {"axes": lambda layer, mask: bin(mask).count("1") == 1}

    def complete(self) -> None:
        self.axes = 1 << self.default_axis

    def emit(self, x: Value) -> Value:
        return _softmax(x, only_axis_in(self.axes, x.rank)).shaped(x.shape)


class IRaggedSoftMaxLayer(HandLayer):
    kind, title = "RAGGED_SOFTMAX", "Ragged Softmax"

    def emit(self, x: Value, bounds: Value) -> Value:
        inside = self.g.count_to(x.length(-1)) < self.g.integers(bounds)
        return _softmax(x.where(inside, -LARGEST), x.rank - 1).where(inside, 0).shaped(x.shape)


class INormalizationLayer(HandLayer):
    kind = "NORMALIZATION"
    axes: int
    epsilon: float = 1e-5
    num_groups: int = 1
    compute_precision: DataType = "FLOAT"
    is_v2: bool = False

    def emit(self, x: Value, scale: Value, bias: Value) -> Value:
        values, axes, groups = x.cast(FLOAT), axes_in(self.axes, x.rank), self.num_groups
        if groups > 1:
            values, axes = values.reshape([0, groups, -1]), [2]
        if groups > 1 and not self.is_v2:  # which has a scale for each channel, not each group
            channels = self.g.count_to(x.length(1)) / (x.length(1) / groups)
            scale, bias = scale.take(channels, 1), bias.take(channels, 1)
        centred = values - values.op("ReduceMean", axes=axes)
        spread = ((centred * centred).op("ReduceMean", axes=axes) + self.epsilon).op("Sqrt")
        normal = (centred / spread).reshape(x.op("Shape")).cast(x.element_type)
        return (normal * scale + bias).shaped(x.shape)


def _softmax(x: Value, axis: int) -> Value:
    """Spelt out, since the operator flattens its input before opset 13."""
    powers = (x - x.op("ReduceMax", axes=[axis])).op("Exp")
    return powers / powers.op("ReduceSum", axes=[axis])
