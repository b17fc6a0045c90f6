"""Layers that read their input at computed coordinates, one axis after the other."""

from __future__ import annotations

import math
from typing import Callable, ClassVar

import numpy as np

from trtcompat.testing.trt.by_hand.base import Checks, HandLayer, as_shape
from trtcompat.testing.trt.emitting import FLOAT, INT64, Value, require
from trtcompat.testing.trt.world import (
    InterpolationMode,
    ResizeCoordinateTransformation,
    ResizeRoundMode,
    ResizeSelector,
    SampleMode,
    Shape,
)
from trtcompat.testing.unsimulated import refuse

_MARGINS = {"FILL": "zeros", "CLAMP": "border", "REFLECT": "reflection"}
_ROUNDINGS: dict[str, Callable[[Value], Value]] = {
    "FLOOR": lambda at: at.op("Floor"),
    "CEIL": lambda at: at.op("Ceil"),
    "HALF_UP": lambda at: (at + 0.5).op("Floor"),
    "HALF_DOWN": lambda at: (at - 0.5).op("Ceil"),
}


class ISliceLayer(HandLayer):
    kind = "SLICE"
    start: Shape
    shape: Shape
    stride: Shape
    axes: Shape | None = None
    mode: SampleMode = "STRICT_BOUNDS"

    def emit(self, x: Value, *others: Value | None) -> Value:
        settings = enumerate((self.start, self.shape, self.stride), 1)
        (start, size, stride), known = zip(*(self.lengths(*setting) for setting in settings))
        fill, chosen = (*others, *[None] * 5)[3:5]
        axes = as_shape(self.lengths(5, self.axes)[1]) if chosen or self.axes else range(x.rank)
        require({*map(len, known)} == {len(axes)}, "start, shape and stride must fit the input.")
        result, shape = x, list(x.shape)
        for index, (axis, first, count, step) in enumerate(zip(axes, *known)):
            axis %= x.rank
            if (first, count, step) == (0, shape[axis], 1):
                continue
            if self.mode == "STRICT_BOUNDS" and shape[axis] >= 0 and None not in (first, step):
                ends = (first, first + (count - 1) * step) if count else ()
                require(all(0 <= n < shape[axis] for n in ends), "The slice is out of bounds.")
            at = self.g.count_to(size.take(index)) * stride.take(index) + start.take(index)
            result = result.take(self._inside(at, x.length(axis)), axis)
            if self.mode == "FILL":
                outside = (at < 0).op("Or", ~(at < x.length(axis)))
                result = result.where(~outside.reshape(_along(axis, x.rank)), fill or 0)
            shape[axis] = -1 if count is None else count
        return result.shaped(shape)

    def _inside(self, at: Value, length: Value) -> Value:
        if self.mode == "WRAP":
            return at % length
        if self.mode == "REFLECT":
            period = (length * 2 - 2).clip(1, length * 2)
            return (at % period).where(at % period < length, period - at % period)
        return at if self.mode == "STRICT_BOUNDS" else at.clip(0, length - 1)


class IResizeLayer(HandLayer):
    """Not through ONNX's Resize, which lacks most of these settings in older opsets."""

    kind = "RESIZE"
    sizes: Shape | None = None
    factors: tuple[float, ...] = ()
    resize_mode: InterpolationMode = "NEAREST"
    coordinate_transformation: ResizeCoordinateTransformation = "ASYMMETRIC"
    selector_for_single_pixel: ResizeSelector = "FORMULA"
    nearest_rounding: ResizeRoundMode = "FLOOR"
    cubic_coeff: float = -0.75
    exclude_outside: int = 0

    @property
    def shape(self) -> Shape | None:
        return self.outputs[0].inferred.shape if self.sizes is None else self.sizes

    @shape.setter
    def shape(self, shape: Shape) -> None:
        self.sizes, self.factors = shape, ()

    @property
    def scales(self) -> list[float]:
        return list(self.factors)

    @scales.setter
    def scales(self, scales: list[float]) -> None:
        self.sizes, self.factors = None, tuple(scales)

    def emit(self, x: Value, given: Value | None = None) -> Value:
        if given or self.sizes is not None:
            sizes, known = self.lengths(1, self.sizes)
            shape, kept = as_shape(known), [n == m for n, m in zip(known, x.shape)]
        else:
            factors = self.factors or (1.0,) * x.rank
            sizes = (x.op("Shape").cast(FLOAT) * factors).op("Floor").cast(INT64)
            scaled = (math.floor(np.float32(n) * np.float32(f)) for n, f in zip(x.shape, factors))
            shape, kept = tuple(max(n, -1) for n in scaled), [f == 1 for f in factors]
            require(len(factors) == x.rank, "There must be a scale for each axis.")
        require(len(shape) == x.rank, "The output must have the rank of the input.")
        result = x if self.resize_mode == "NEAREST" else x.cast(FLOAT)
        for axis in range(x.rank):
            if not kept[axis]:
                length = x.length(axis).cast(FLOAT)
                factor = None if given or not self.factors else self.factors[axis]
                at = self._coordinates(length, sizes.take(axis).cast(FLOAT), factor)
                result = self._sample(result, at, length, axis, x.rank)
        return result.cast(x.element_type).shaped(shape)

    def _coordinates(self, old: Value, new: Value, factor: float | None) -> Value:
        at, step = self.g.count_to(new), 1 / factor if factor else old / new
        # Until one of these is assigned, TensorRT 8 interpolates otherwise than the layer says.
        unset = self.network.world.major < 10 and vars(self).keys().isdisjoint(
            ("coordinate_transformation", "nearest_rounding", "selector_for_single_pixel")
        )
        if self.coordinate_transformation == "ALIGN_CORNERS":
            at = at * ((old - 1) / (new - 1).op("Max", 1))
        elif self.coordinate_transformation == "HALF_PIXEL" or (
            unset and self.resize_mode == "LINEAR"
        ):
            at = (at + 0.5) * step - 0.5
        else:
            at = at * step
        return at.where(new > 1, 0) if self.selector_for_single_pixel == "UPPER" else at

    def _sample(self, x: Value, at: Value, length: Value, axis: int, rank: int) -> Value:
        if self.resize_mode == "NEAREST":
            return x.take(_ROUNDINGS[self.nearest_rounding](at).clip(0, length - 1), axis)
        taps, weights = [], []
        for offset in (0, 1) if self.resize_mode == "LINEAR" else (-1, 0, 1, 2):
            tap = at.op("Floor") + offset
            inside, weight = tap.clip(0, length - 1), self._weight((at - tap).op("Abs"))
            if self.exclude_outside:
                weight = weight.where(~((inside - tap).op("Abs") > 0), 0)
            weights.append(weight.reshape(_along(axis, rank)))
            taps.append(x.take(inside, axis) * weights[-1])
        return self.g.op("Sum", *taps) / self.g.op("Sum", *weights)

    def _weight(self, d: Value) -> Value:
        """Of a tap at the distance `d`."""
        if self.resize_mode == "LINEAR":
            return -d + 1
        a = self.cubic_coeff
        return ((d * (a + 2) - (a + 3)) * d * d + 1).where(d < 1, (((d - 5) * d + 8) * d - 4) * a)


class IGridSampleLayer(HandLayer):
    kind = "GRID_SAMPLE"
    interpolation_mode: InterpolationMode = "LINEAR"
    align_corners: bool = False
    sample_mode: SampleMode = "FILL"
    checks: ClassVar[Checks] = {"sample_mode": lambda layer, mode: mode in _MARGINS}

    def emit(self, x: Value, grid: Value) -> Value:
        mode = self.interpolation_mode.lower()
        if mode == "cubic":  # onnxruntime's values are not TensorRT's
            raise refuse("A cubic grid sample layer is not simulated.")
        return x.op(
            "GridSample",
            grid,
            mode="bilinear" if mode == "linear" and self.g.opset < 20 else mode,
            align_corners=int(self.align_corners),
            padding_mode=_MARGINS[self.sample_mode],
        )


def _along(axis: int, rank: int) -> list[int]:
    """The shape that makes a vector broadcast along an axis."""
    return [-1] + [1] * (rank - 1 - axis)
