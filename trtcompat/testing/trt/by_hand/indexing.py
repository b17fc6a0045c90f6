"""Layers that rearrange, choose or count elements."""

from __future__ import annotations

import math

from trtcompat.testing.trt import operators
from trtcompat.testing.trt.by_hand.base import HandLayer, as_shape, only_axis_in
from trtcompat.testing.trt.emitting import FLOAT, INT32, INT64, INTEGERS, Operand, Value, require
from trtcompat.testing.trt.world import (
    AxisOrder,
    BoundingBoxFormat,
    DataType,
    FillOperation,
    GatherMode,
    ScatterMode,
    Shape,
    TopKOperation,
)
from trtcompat.testing.unsimulated import refuse

LARGEST_K = 3840


class IShapeLayer(HandLayer):
    kind = "SHAPE"

    def emit(self, x: Value) -> Value:
        return (
            x.op("Shape").cast(INT32 if self.network.world.major < 10 else INT64).shaped([x.rank])
        )


class IShuffleLayer(HandLayer):
    kind = "SHUFFLE"
    first_transpose: AxisOrder = tuple(range(8))
    reshape_dims: Shape | None = None
    second_transpose: AxisOrder = tuple(range(8))
    zero_is_placeholder: bool = True

    def emit(self, x: Value, given: Value | None = None) -> Value:
        result = _permuted(x, self.first_transpose)
        if given or self.reshape_dims is not None:
            dims, known = self.lengths(1, self.reshape_dims)
            literal = {"allowzero": 1} if not self.zero_is_placeholder and self.g.opset > 13 else {}
            result = result.op("Reshape", dims, **literal).shaped(
                self._resolved(result.shape, known)
            )
        return _permuted(result, self.second_transpose)

    def _resolved(self, old: Shape, wanted: list[int | None]) -> Shape:
        copied = {i for i, n in enumerate(wanted) if n == 0 and self.zero_is_placeholder}
        clash = f"Reshaping {list(old)} to {wanted} would change the volume."
        require(wanted.count(-1) < 2 and all(axis < len(old) for axis in copied), clash)
        before = [n for axis, n in enumerate(old) if axis not in copied]
        after = [n for axis, n in enumerate(wanted) if axis not in copied and n != -1]
        missing = -1
        if -1 not in before and None not in after:
            volume, taken = math.prod(before), math.prod(as_shape(after))
            missing = volume // max(taken, 1) if -1 in wanted else 1
            require(taken * missing == volume, clash)
        lengths = enumerate(wanted)
        return as_shape(old[i] if i in copied else missing if n == -1 else n for i, n in lengths)


def _permuted(x: Value, permutation: Shape) -> Value:
    order = permutation[: x.rank]
    require(sorted(order) == list(range(x.rank)), f"{list(order)} is no permutation of the axes.")
    return x.transpose(order).shaped([x.shape[axis] for axis in order])


class ISqueezeLayer(HandLayer):
    kind = "SQUEEZE"

    def emit(self, x: Value, axes: Value) -> Value:
        return x.squeeze(*as_shape(self.lengths(1, None)[1]))


class IUnsqueezeLayer(HandLayer):
    kind = "UNSQUEEZE"

    def emit(self, x: Value, axes: Value) -> Value:
        return x.unsqueeze(*as_shape(self.lengths(1, None)[1]))


class IConcatenationLayer(HandLayer):
    kind = "CONCATENATION"
    axis: int

    def complete(self) -> None:
        self.axis = self.default_axis

    def emit(self, *parts: Value) -> Value:
        require(len({part.element_type for part in parts}) == 1, "The inputs have different types.")
        return self.g.op("Concat", *parts, axis=self.axis)


class IGatherLayer(HandLayer):
    kind = "GATHER"
    axis: int = 0
    mode: GatherMode = "DEFAULT"
    num_elementwise_dims: int = 0

    def emit(self, x: Value, indices: Value) -> Value:
        require(indices.element_type in INTEGERS, "The indices must be integers.")
        at, axis, shared = indices.cast(INT64), self.axis, self.num_elementwise_dims
        if self.mode == "ELEMENT":
            return x.op("GatherElements", at, axis=axis)
        if self.mode == "ND":
            return x.op("GatherND", at, **({"batch_dims": shared} if shared else {}))
        require(shared <= axis < x.rank and shared < 2, f"It cannot gather along axis {axis}.")
        shape = (*x.shape[:axis], *at.shape[shared:], *x.shape[axis + 1 :])
        lowest = 0 if self.network.implicit_batch else -x.length(axis)
        inside = (~(at < lowest)).op("And", at < x.length(axis))  # the others give 0
        at, after = at.where(inside, 0).shaped(at.shape), axis + at.rank - shared
        mask = inside.unsqueeze(*range(shared, axis), *range(after, len(shape)))
        if not shared:
            return x.take(at, axis).where(mask, 0).shaped(shape)
        # Each item has its own indices, so the items are laid end to end along the axis.
        others = [n for n in range(1, x.rank) if n != axis]
        rest = x.op("Shape").take(others)
        rows = x.transpose([0, axis, *others]).reshape(
            self.g.integers([-1]).op("Concat", rest, axis=0)
        )
        starts = (self.g.count_to(x.length(0)) * x.length(axis)).reshape([-1] + [1] * (at.rank - 1))
        found, ahead = rows.take(at % x.length(axis) + starts), range(at.rank, at.rank + axis - 1)
        order = [0, *ahead, *range(1, at.rank), *range(ahead.stop, len(shape))]
        batch = at.shape[0] if shape[0] == 1 else shape[0]
        return found.transpose(order).where(mask, 0).shaped((batch, *shape[1:]))


class IScatterLayer(HandLayer):
    kind = "SCATTER"
    mode: ScatterMode
    axis: int = 0

    def emit(self, x: Value, indices: Value, updates: Value) -> Value:
        if self.mode == "ND":
            return x.op("ScatterND", indices.cast(INT64), updates).shaped(x.shape)
        return x.op("ScatterElements", indices, updates, axis=self.axis).shaped(x.shape)


class IOneHotLayer(HandLayer):
    kind = "ONE_HOT"
    axis: int

    def emit(self, indices: Value, values: Value, given: Value) -> Value:
        (depth, known), axis = self.lengths(2, None), self.axis % (indices.rank + 1)
        hot = indices.cast(INT64).op("OneHot", depth, [0, 1], axis=axis)
        shape = (*indices.shape[:axis], *as_shape(known), *indices.shape[axis:])
        return values.take(hot).shaped(shape)


class IReverseSequenceLayer(HandLayer):
    kind = "REVERSE_SEQUENCE"
    batch_axis: int = 1
    sequence_axis: int = 0

    def emit(self, x: Value, lengths: Value) -> Value:
        first = [self.sequence_axis, self.batch_axis]
        order = [*first, *(axis for axis in range(x.rank) if axis not in first)]
        flipped = x.transpose(order).op("ReverseSequence", lengths.cast(INT64))
        return flipped.transpose([order.index(axis) for axis in range(x.rank)]).shaped(x.shape)


class IFillLayer(HandLayer):
    kind = "FILL"
    shape: Shape
    operation: FillOperation
    alpha: float = 0.0
    beta: float = 1.0
    to_type: DataType = "FLOAT"

    def emit(self, *operands: Value | None) -> Value:
        sizes, known = self.lengths(0, self.shape)
        start, steps = (*operands, None, None, None)[1:3]
        if self.operation != "LINSPACE":
            return self._random(sizes, start or self.alpha, steps or self.beta).shaped(
                as_shape(known)
            )
        follows = start is not None and self.network.world.major < 10
        chosen = operators.ELEMENT_TYPES[self.converts_to or self.to_type]
        kind = start.element_type if start and follows else chosen
        wide = kind if kind in INTEGERS else FLOAT
        require(steps or len(known) == 1, "Without a tensor of steps, the output has one axis.")
        result = self.g.operand(start or self.alpha, wide).cast(wide)
        for axis in range(len(known)):
            step = steps.reshape([-1]).take(axis).cast(wide) if steps else self.beta
            ramp = self.g.count_to(sizes.take(axis)).cast(wide) * step
            result = result + ramp.unsqueeze(*range(1, len(known) - axis))
        return result.cast(kind).shaped(as_shape(known))

    def _random(self, sizes: Value, alpha: Operand, beta: Operand) -> Value:
        """alpha and beta are the bounds, or the mean and the deviation."""
        zeros = self.g.operand(0, FLOAT).op("Expand", sizes)
        if self.operation == "RANDOM_NORMAL":
            values = zeros.op("RandomNormalLike") * beta + alpha
        else:
            values = zeros.op("RandomUniformLike") * (zeros + beta - alpha) + alpha
        return values.cast(operators.ELEMENT_TYPES[self.to_type])


class IndexLayer(HandLayer):
    indices_type: DataType = "INT32"

    def as_indices(self, indices: Value) -> Value:
        wide = Value(self.g, indices.name, INT64)
        return wide.cast(operators.ELEMENT_TYPES[self.indices_type])


class ITopKLayer(IndexLayer):
    kind, output_count = "TOPK", 2
    op: TopKOperation
    k: int
    axes: int

    def emit(self, x: Value, given: Value | None = None) -> list[Value]:
        axis, (k, (known,)) = only_axis_in(self.axes, x.rank), self.lengths(1, (self.k,))
        most = min(x.shape[axis] % 2**31, LARGEST_K)
        require(known is None or known <= most, f"k is {known}, and can be at most {most}.")
        shape = (*x.shape[:axis], *as_shape([known]), *x.shape[axis + 1 :])
        largest = int(self.op == "MAX")
        values, indices = self.g.several(2, "TopK", x, k.reshape([1]), axis=axis, largest=largest)
        return [values.shaped(shape), self.as_indices(indices).shaped(shape)]


class INonZeroLayer(IndexLayer):
    kind = "NON_ZERO"

    def emit(self, x: Value) -> Value:
        return self.as_indices(x.op("NonZero")).shaped([x.rank, -1])


class INMSLayer(IndexLayer):
    kind, output_count = "NMS", 2
    bounding_box_format: BoundingBoxFormat = "CORNER_PAIRS"
    topk_box_limit: int = 5000

    def emit(self, boxes: Value, scores: Value, most: Value, *limits: Value | None) -> list[Value]:
        if boxes.rank == 4:
            raise refuse("An NMS layer with boxes for each class is not simulated.")
        overlap, lowest = (limit or 0 for limit in (*limits, None, None)[:2])
        by_class = scores.cast(FLOAT).transpose([0, 2, 1])
        lowest_kept = self._lowest_kept(by_class)
        by_class = by_class.where(~(by_class < lowest_kept), -math.inf)
        centred = int(self.bounding_box_format == "CENTER_SIZES")
        rows = boxes.cast(FLOAT).op(
            "NonMaxSuppression",
            by_class,
            most.cast(INT64),
            overlap,
            lowest,
            center_point_box=centred,
        )
        # TensorRT sorts by image and then by falling score.
        rows = _by_falling(by_class.op("GatherND", rows), rows)
        rows = _by_falling(-rows.take(0, 1).cast(FLOAT), rows)
        return [self.as_indices(rows).shaped([-1, 3]), rows.length(0).cast(INT32).shaped([])]

    def _lowest_kept(self, scores: Value) -> Value:
        """In each image."""
        flat = scores.reshape([0, 1, -1])
        k = flat.length(2).clip(0, self.topk_box_limit).reshape([1])
        return self.g.several(2, "TopK", flat, k)[0].take([-1], 2)


def _by_falling(keys: Value, rows: Value) -> Value:
    """A stable sort."""
    _, order = keys.g.several(2, "TopK", keys, keys.op("Shape"))
    return rows.take(Value(keys.g, order.name, INT64))
