"""Layers that work on images: their last axes are the channels and then the spatial ones."""

from __future__ import annotations

import math
from typing import Any, Callable, Sequence

from trtcompat.testing.trt.by_hand.base import NO_WEIGHTS, HandLayer
from trtcompat.testing.trt.emitting import FLOAT, Value, require
from trtcompat.testing.trt.operators import LARGEST
from trtcompat.testing.trt.world import PaddingMode, PlaneShape, PoolingType, Shape, WeightsArray
from trtcompat.testing.unsimulated import refuse


def _plane(name: str) -> Any:
    """The two-dimensional twin of an `_nd` setting."""

    def get(layer: HandLayer) -> PlaneShape:
        lengths: Shape = getattr(layer, name)
        return lengths

    return property(get, lambda layer, lengths: setattr(layer, name, lengths))


def _on_images(layer: HandLayer, x: Value, spatial: int, apply: Callable[[Value], Value]) -> Value:
    """ONNX wants exactly one axis before the channels."""
    leading = x.rank - spatial - 1
    needed = spatial + 1 + (not layer.network.implicit_batch)
    require(x.rank >= needed, f"At least {needed} dimensions are required for the input.")
    if leading == 1:
        return apply(x)
    if leading == 0:
        return apply(x.unsqueeze(0)).squeeze(0)
    shape = x.op("Shape")
    item = shape.op("Slice", starts=[leading], ends=[x.rank])
    images = apply(x.reshape(layer.g.integers([-1]).op("Concat", item, axis=0)))
    result = images.op("Shape").op("Slice", starts=[1], ends=[spatial + 2])
    return images.reshape(
        shape.op("Slice", starts=[0], ends=[leading]).op("Concat", result, axis=0)
    )


def _pad(x: Value, rank: int, pre: Sequence[int], post: Sequence[int], value: float = 0) -> Value:
    """The last axes. A negative amount crops."""
    if not any((*pre, *post)):
        return x
    others = [0] * (rank - len(pre))
    pads = x.g.integers([*others, *pre, *others, *post])
    return x.op("Pad", pads, value)


class WindowLayer(HandLayer):
    stride_nd: Shape
    pre_padding: Shape
    post_padding: Shape
    padding_mode: PaddingMode = "EXPLICIT_ROUND_DOWN"
    stride, padding = _plane("stride_nd"), _plane("padding_nd")
    checks = dict.fromkeys(("pre_padding", "post_padding"), lambda _, pads: min((0, *pads)) == 0)

    @property
    def padding_nd(self) -> Shape:
        return self.pre_padding

    @padding_nd.setter
    def padding_nd(self, padding: Shape) -> None:
        self.pre_padding = self.post_padding = padding

    @property
    def given_margins(self) -> tuple[Shape, Shape]:
        """Caffe has one padding for both sides."""
        is_even = self.padding_mode.startswith("CAFFE")
        return self.pre_padding, self.pre_padding if is_even else self.post_padding

    def take_unit_steps(self, rank: int) -> None:
        self.stride_nd, self.padding_nd = (1,) * rank, (0,) * rank

    def margins(self, x: Value, spans: Sequence[int]) -> tuple[Shape, Shape]:
        """The padding before and after, with what more is needed to round up."""
        mode, settings = self.padding_mode, (self.stride_nd, *self.given_margins)
        require({*map(len, settings)} == {len(spans)}, "The settings have different ranks.")
        margins = []
        for length, span, stride, pre, post in zip(x.shape[-len(spans) :], spans, *settings):
            if mode.startswith("SAME"):
                pre, post = self.halves(max(span - 1 - _last_step(length, stride), 0))
            rounds_up = mode.endswith("UP") and stride > 1
            more = stride - 1 if rounds_up else 0
            if mode == "CAFFE_ROUND_UP":  # the last window must start inside the image
                more = min(more, span - 1 - post)
            require(length < 0 or length + pre + post + more >= span, "The window is too large.")
            margins.append((pre, post + more))
        before, after = zip(*margins)
        return before, after

    def halves(self, total: int) -> tuple[int, int]:
        first = total // 2 if self.padding_mode == "SAME_UPPER" else total - total // 2
        return first, total - first


def _last_step(length: int, stride: int) -> int:
    if length < 0 and stride > 1:
        raise refuse("SAME padding with a stride and a dynamic image is not simulated.")
    return (length - 1) % stride


class IConvolutionLayer(WindowLayer):
    kind = "CONVOLUTION"
    num_output_maps: int
    kernel_size_nd: Shape
    dilation_nd: Shape
    num_groups: int = 1
    kernel: WeightsArray
    bias: WeightsArray = NO_WEIGHTS
    kernel_size, dilation = _plane("kernel_size_nd"), _plane("dilation_nd")

    def complete(self) -> None:
        self.take_unit_steps(len(self.kernel_size_nd))
        self.dilation_nd = self.stride_nd

    def emit(self, x: Value, kernel: Value | None = None, bias: Value | None = None) -> Value:
        size, maps = self.kernel_size_nd, self.num_output_maps
        require(len(size) < x.rank, "The input has too few dimensions.")
        channels = x.shape[-len(size) - 1]
        require(channels > 0, "The number of channels must be known at build time.")
        require(not channels % self.num_groups, "The groups must divide the channels.")
        filters = kernel or self.hold("KERNEL", self.kernel, self.kernel_shape(channels), x)
        require(filters.element_type == x.element_type, "The kernel has another type.")
        spans = [1 + (n - 1) * gap for n, gap in zip(size, self.dilation_nd)]
        result = _on_images(self, x, len(size), lambda batch: self.slide(batch, filters, x, spans))
        if bias is None and self.bias.size:
            bias = self.hold("BIAS", self.bias, [maps], x)
        return result + bias.reshape([maps] + [1] * len(size)) if bias else result

    def kernel_shape(self, channels: int) -> Shape:
        return (self.num_output_maps, channels // self.num_groups, *self.kernel_size_nd)

    def slide(self, images: Value, filters: Value, x: Value, spans: Sequence[int]) -> Value:
        padded = _pad(images, len(spans) + 2, *self.margins(x, spans))
        return padded.op("Conv", filters, **self.steps())

    def steps(self) -> dict[str, Any]:
        return {"strides": self.stride_nd, "dilations": self.dilation_nd, "group": self.num_groups}


class IDeconvolutionLayer(IConvolutionLayer):
    kind = "DECONVOLUTION"

    def kernel_shape(self, channels: int) -> Shape:
        return (channels, self.num_output_maps // self.num_groups, *self.kernel_size_nd)

    def slide(self, images: Value, filters: Value, x: Value, spans: Sequence[int]) -> Value:
        crops = list(zip(*self.given_margins))
        if self.padding_mode.startswith("SAME"):
            crops = [self.halves(max(n - step, 0)) for n, step in zip(spans, self.stride_nd)]
        pre, post = ([-crop[side] for crop in crops] for side in (0, 1))
        return _pad(images.op("ConvTranspose", filters, **self.steps()), len(spans) + 2, pre, post)


class IPoolingLayer(WindowLayer):
    kind = "POOLING"
    function: PoolingType
    window_size_nd: Shape
    blend_factor: float = 0.0
    average_count_excludes_padding: bool = True
    window_size = _plane("window_size_nd")

    def complete(self) -> None:
        self.take_unit_steps(len(self.window_size_nd))

    def emit(self, x: Value) -> Value:
        size, rank = self.window_size_nd, len(self.window_size_nd) + 2
        pre, post = self.margins(x, size)

        def pool(op_type: str, images: Value, margin: float) -> Value:
            padded = _pad(images, rank, pre, post, margin)
            return padded.op(op_type, kernel_shape=size, strides=self.stride_nd)

        def blend(images: Value) -> Value:
            share = {"MAX": 0.0, "AVERAGE": 1.0}.get(self.function, self.blend_factor)
            largest = pool("MaxPool", images, -LARGEST)
            if share == 0:
                return largest
            mean = pool("AveragePool", images, 0)
            if self.average_count_excludes_padding:
                ones = self.g.operand(1, FLOAT).op("Expand", images.op("Shape"))
                mean = mean / pool("AveragePool", ones, 0).op("Max", 1 / math.prod(size))
            return mean if share == 1 else mean * share + largest * (1 - share)

        return _on_images(self, x.cast(FLOAT), len(size), blend).cast(x.element_type)


class IFullyConnectedLayer(HandLayer):
    kind, title = "FULLY_CONNECTED", "Fully Connected"
    num_output_channels: int
    kernel: WeightsArray
    bias: WeightsArray = NO_WEIGHTS

    def emit(self, x: Value, kernel: Value | None = None, bias: Value | None = None) -> Value:
        require(x.rank >= 3 and -1 not in x.shape[-3:], "It needs three last axes of fixed length.")
        count, width = self.num_output_channels, math.prod(x.shape[-3:])
        matrix = kernel or self.hold("KERNEL", self.kernel, [count, width], x)
        rows = x.reshape([0] * (x.rank - 3) + [width])
        result = rows.op("MatMul", matrix.reshape([count, width]).transpose([1, 0]))
        if bias is None and self.bias.size:
            bias = self.hold("BIAS", self.bias, [count], x)
        result = result + bias.reshape([count]) if bias else result
        return result.unsqueeze(x.rank - 2, x.rank - 1).shaped((*x.shape[:-3], count, 1, 1))


class IPaddingLayer(HandLayer):
    kind = "PADDING"
    pre_padding_nd: Shape
    post_padding_nd: Shape
    pre_padding, post_padding = _plane("pre_padding_nd"), _plane("post_padding_nd")

    def emit(self, x: Value) -> Value:
        pre, post = self.pre_padding_nd, self.post_padding_nd
        require(len(pre) == len(post) == 2 < x.rank, "It pads the last two of at least three axes.")
        return _pad(x, x.rank, pre, post)


class ILRNLayer(HandLayer):
    kind = "LRN"
    window_size: int
    alpha: float
    beta: float
    k: float

    def emit(self, x: Value) -> Value:
        settings = {"size": self.window_size, "alpha": self.alpha, "beta": self.beta}
        normal = _on_images(self, x, 2, lambda batch: batch.op("LRN", bias=self.k, **settings))
        return normal.shaped(x.shape)
