"""The network's `add_` methods, with the names and the order of TensorRT's arguments."""

from __future__ import annotations

from typing import Any, TypeVar

from trtcompat.testing.trt.by_hand.arithmetic import (
    IActivationLayer,
    ICastLayer,
    IConstantLayer,
    ICumulativeLayer,
    IDequantizeLayer,
    IEinsumLayer,
    IElementWiseLayer,
    IIdentityLayer,
    IMatrixMultiplyLayer,
    INormalizationLayer,
    IParametricReLULayer,
    IQuantizeLayer,
    IRaggedSoftMaxLayer,
    IReduceLayer,
    IScaleLayer,
    ISelectLayer,
    ISoftMaxLayer,
    IUnaryLayer,
)
from trtcompat.testing.trt.by_hand.base import HandLayer
from trtcompat.testing.trt.by_hand.control import IAssertionLayer, IIfConditional, ILoop
from trtcompat.testing.trt.by_hand.indexing import (
    IConcatenationLayer,
    IFillLayer,
    IGatherLayer,
    INMSLayer,
    INonZeroLayer,
    IOneHotLayer,
    IReverseSequenceLayer,
    IScatterLayer,
    IShapeLayer,
    IShuffleLayer,
    ISqueezeLayer,
    ITopKLayer,
    IUnsqueezeLayer,
)
from trtcompat.testing.trt.by_hand.recurrent import IRNNv2Layer
from trtcompat.testing.trt.by_hand.sampling import IGridSampleLayer, IResizeLayer, ISliceLayer
from trtcompat.testing.trt.by_hand.windows import (
    IConvolutionLayer,
    IDeconvolutionLayer,
    IFullyConnectedLayer,
    ILRNLayer,
    IPaddingLayer,
    IPoolingLayer,
    WindowLayer,
)
from trtcompat.testing.trt.layers import Graph, ITensor
from trtcompat.testing.trt.operators import ACTIVATION_DEFAULTS
from trtcompat.testing.trt.world import (
    ActivationType,
    CumulativeOperation,
    DataType,
    ElementWiseOperation,
    FillOperation,
    GatherMode,
    MatrixOperation,
    PoolingType,
    ReduceOperation,
    RNNOperation,
    ScaleMode,
    ScatterMode,
    Shape,
    TopKOperation,
    UnaryOperation,
    WeightsArray,
)

L = TypeVar("L", bound=HandLayer)
W = TypeVar("W", bound=WindowLayer)


class Adding(Graph):
    def add_activation(self, input: ITensor, type: ActivationType) -> IActivationLayer:
        alpha, beta = ACTIVATION_DEFAULTS.get(type, (0.0, 0.0))
        return IActivationLayer(self, [input], function=type, alpha=alpha, beta=beta)

    def add_assertion(self, condition: ITensor, message: str) -> IAssertionLayer | None:
        return self._explicit(IAssertionLayer, [condition], message=message)

    def add_cast(self, input: ITensor, to_type: DataType) -> ICastLayer:
        return ICastLayer(self, [input], to_type=to_type)

    def add_concatenation(self, inputs: list[ITensor]) -> IConcatenationLayer:
        return IConcatenationLayer(self, inputs, axis=_channel_axis(inputs[0]))

    def add_constant(self, shape: Shape, weights: WeightsArray) -> IConstantLayer:
        return IConstantLayer(self, [], shape=shape, weights=weights)

    def add_convolution_nd(
        self,
        input: ITensor,
        num_output_maps: int,
        kernel_shape: Shape,
        kernel: WeightsArray,
        bias: WeightsArray | None = None,
    ) -> IConvolutionLayer:
        return self._filter(IConvolutionLayer, input, num_output_maps, kernel_shape, kernel, bias)

    def add_cumulative(
        self, input: ITensor, axis: ITensor, op: CumulativeOperation, exclusive: bool, reverse: bool
    ) -> ICumulativeLayer:
        return ICumulativeLayer(self, [input, axis], op=op, exclusive=exclusive, reverse=reverse)

    def add_deconvolution_nd(
        self,
        input: ITensor,
        num_output_maps: int,
        kernel_shape: Shape,
        kernel: WeightsArray,
        bias: WeightsArray | None = None,
    ) -> IDeconvolutionLayer:
        return self._filter(IDeconvolutionLayer, input, num_output_maps, kernel_shape, kernel, bias)

    def add_dequantize(
        self, input: ITensor, scale: ITensor, output_type: DataType = ""
    ) -> IDequantizeLayer:
        return IDequantizeLayer(self, [input, scale], to_type=self._typed(output_type, "FLOAT"))

    def add_einsum(self, inputs: list[ITensor], equation: str) -> IEinsumLayer | None:
        return self._explicit(IEinsumLayer, inputs, equation=equation)

    def add_elementwise(
        self, input1: ITensor, input2: ITensor, op: ElementWiseOperation
    ) -> IElementWiseLayer:
        return IElementWiseLayer(self, [input1, input2], op=op)

    def add_fill(
        self, shape: Shape, op: FillOperation, output_type: DataType = "FLOAT"
    ) -> IFillLayer | None:
        return self._explicit(IFillLayer, [], shape=shape, operation=op, to_type=output_type)

    def add_fully_connected(
        self,
        input: ITensor,
        num_outputs: int,
        kernel: WeightsArray,
        bias: WeightsArray | None = None,
    ) -> IFullyConnectedLayer:
        return IFullyConnectedLayer(
            self, [input], num_output_channels=num_outputs, kernel=kernel, bias=bias
        )

    def add_gather(self, input: ITensor, indices: ITensor, axis: int) -> IGatherLayer:
        return IGatherLayer(self, [input, indices], axis=axis)

    def add_gather_v2(self, input: ITensor, indices: ITensor, mode: GatherMode) -> IGatherLayer:
        return IGatherLayer(self, [input, indices], mode=mode)

    def add_grid_sample(self, input: ITensor, grid: ITensor) -> IGridSampleLayer | None:
        return self._explicit(IGridSampleLayer, [input, grid])

    def add_identity(self, input: ITensor) -> IIdentityLayer:
        self.overwrite_types_up_to(input.producer)
        return IIdentityLayer(self, [input])

    def add_if_conditional(self) -> IIfConditional | None:
        return IIfConditional(self) if self._has_explicit_batch("IfConditional") else None

    def add_loop(self) -> ILoop | None:
        return ILoop(self) if self._has_explicit_batch("Loop") else None

    def add_lrn(
        self, input: ITensor, window: int, alpha: float, beta: float, k: float
    ) -> ILRNLayer:
        return ILRNLayer(self, [input], window_size=window, alpha=alpha, beta=beta, k=k)

    def add_matrix_multiply(
        self, input0: ITensor, op0: MatrixOperation, input1: ITensor, op1: MatrixOperation
    ) -> IMatrixMultiplyLayer:
        return IMatrixMultiplyLayer(self, [input0, input1], op0=op0, op1=op1)

    def add_nms(
        self,
        boxes: ITensor,
        scores: ITensor,
        max_output_boxes_per_class: ITensor,
        indices_type: DataType = "INT32",
    ) -> INMSLayer | None:
        inputs = [boxes, scores, max_output_boxes_per_class]
        return self._explicit(INMSLayer, inputs, indices_type=indices_type)

    def add_non_zero(
        self, input: ITensor, indices_type: DataType = "INT32"
    ) -> INonZeroLayer | None:
        return self._explicit(INonZeroLayer, [input], indices_type=indices_type)

    def add_normalization(
        self, input: ITensor, scale: ITensor, bias: ITensor, axesMask: int
    ) -> INormalizationLayer:
        return INormalizationLayer(self, [input, scale, bias], axes=axesMask)

    def add_normalization_v2(
        self, input: ITensor, scale: ITensor, bias: ITensor, axesMask: int
    ) -> INormalizationLayer:
        return INormalizationLayer(self, [input, scale, bias], axes=axesMask, is_v2=True)

    def add_one_hot(
        self, indices: ITensor, values: ITensor, depth: ITensor, axis: int
    ) -> IOneHotLayer | None:
        return self._explicit(IOneHotLayer, [indices, values, depth], axis=axis)

    def add_padding_nd(
        self, input: ITensor, pre_padding: Shape, post_padding: Shape
    ) -> IPaddingLayer:
        return IPaddingLayer(
            self, [input], pre_padding_nd=pre_padding, post_padding_nd=post_padding
        )

    def add_parametric_relu(self, input: ITensor, slopes: ITensor) -> IParametricReLULayer:
        return IParametricReLULayer(self, [input, slopes])

    def add_pooling_nd(
        self, input: ITensor, type: PoolingType, window_size: Shape
    ) -> IPoolingLayer:
        layer = IPoolingLayer(self, [input], function=type, window_size_nd=window_size)
        return _with_unit_steps(layer, window_size)

    def add_quantize(
        self, input: ITensor, scale: ITensor, output_type: DataType = ""
    ) -> IQuantizeLayer:
        return IQuantizeLayer(self, [input, scale], to_type=self._typed(output_type, "INT8"))

    def add_ragged_softmax(self, input: ITensor, bounds: ITensor) -> IRaggedSoftMaxLayer:
        return IRaggedSoftMaxLayer(self, [input, bounds])

    def add_reduce(
        self, input: ITensor, op: ReduceOperation, axes: int, keep_dims: bool
    ) -> IReduceLayer:
        return IReduceLayer(self, [input], op=op, axes=axes, keep_dims=keep_dims)

    def add_resize(self, input: ITensor) -> IResizeLayer:
        return IResizeLayer(self, [input])

    def add_reverse_sequence(
        self, input: ITensor, sequence_lens: ITensor
    ) -> IReverseSequenceLayer | None:
        return self._explicit(IReverseSequenceLayer, [input, sequence_lens])

    def add_rnn_v2(
        self,
        input: ITensor,
        layer_count: int,
        hidden_size: int,
        max_seq_length: int,
        op: RNNOperation,
    ) -> IRNNv2Layer:
        sizes = {"num_layers": layer_count, "hidden_size": hidden_size}
        return IRNNv2Layer(self, input, max_seq_length=max_seq_length, op=op, **sizes)

    def add_scale(
        self,
        input: ITensor,
        mode: ScaleMode,
        shift: WeightsArray | None = None,
        scale: WeightsArray | None = None,
        power: WeightsArray | None = None,
    ) -> IScaleLayer:
        return self.add_scale_nd(input, mode, shift, scale, power, _channel_axis(input))

    def add_scale_nd(
        self,
        input: ITensor,
        mode: ScaleMode,
        shift: WeightsArray | None = None,
        scale: WeightsArray | None = None,
        power: WeightsArray | None = None,
        channel_axis: int | None = None,
    ) -> IScaleLayer:
        if channel_axis is None:
            raise TypeError("add_scale_nd(): incompatible function arguments. Give channel_axis.")
        weights = {"shift": shift, "scale": scale, "power": power}
        return IScaleLayer(self, [input], mode=mode, channel_axis=channel_axis, **weights)

    def add_scatter(
        self, data: ITensor, indices: ITensor, updates: ITensor, mode: ScatterMode
    ) -> IScatterLayer | None:
        return self._explicit(IScatterLayer, [data, indices, updates], mode=mode)

    def add_select(
        self, condition: ITensor, then_input: ITensor, else_input: ITensor
    ) -> ISelectLayer | None:
        return self._explicit(ISelectLayer, [condition, then_input, else_input])

    def add_shape(self, input: ITensor) -> IShapeLayer | None:
        return self._explicit(IShapeLayer, [input])

    def add_shuffle(self, input: ITensor) -> IShuffleLayer:
        return IShuffleLayer(self, [input])

    def add_slice(self, input: ITensor, start: Shape, shape: Shape, stride: Shape) -> ISliceLayer:
        return ISliceLayer(self, [input], start=start, shape=shape, stride=stride)

    def add_softmax(self, input: ITensor) -> ISoftMaxLayer:
        return ISoftMaxLayer(self, [input], axes=1 << _channel_axis(input))

    def add_squeeze(self, input: ITensor, axes: ITensor) -> ISqueezeLayer:
        return ISqueezeLayer(self, [input, axes])

    def add_topk(
        self, input: ITensor, op: TopKOperation, k: int, axes: int, indices_type: DataType = "INT32"
    ) -> ITopKLayer:
        return ITopKLayer(self, [input], op=op, k=k, axes=axes, indices_type=indices_type)

    def add_unary(self, input: ITensor, op: UnaryOperation) -> IUnaryLayer:
        return IUnaryLayer(self, [input], op=op)

    def add_unsqueeze(self, input: ITensor, axes: ITensor) -> IUnsqueezeLayer:
        return IUnsqueezeLayer(self, [input, axes])

    add_convolution, add_deconvolution = add_convolution_nd, add_deconvolution_nd
    add_padding, add_pooling = add_padding_nd, add_pooling_nd

    def _filter(
        self,
        layer: type[W],
        input: ITensor,
        maps: int,
        size: Shape,
        kernel: WeightsArray,
        bias: WeightsArray | None,
    ) -> W:
        shapes = {"num_output_maps": maps, "kernel_size_nd": size, "dilation_nd": (1,) * len(size)}
        return _with_unit_steps(layer(self, [input], kernel=kernel, bias=bias, **shapes), size)

    def _explicit(self, layer: type[L], inputs: list[ITensor], **settings: Any) -> L | None:
        allowed = self._has_explicit_batch(layer.__name__[1:-5])
        return layer(self, inputs, **settings) if allowed else None

    def _has_explicit_batch(self, what: str) -> bool:
        where = f"INetworkDefinition::add{what}"
        return not self.implicit_batch or self.log.error(where, "!hasImplicitBatchDimension()")

    def _typed(self, output_type: str, default: str) -> str:
        if not output_type and self.world.major >= 11:
            raise TypeError("incompatible function arguments. Give output_type.")
        return output_type or default


def _with_unit_steps(layer: W, size: Shape) -> W:
    layer.stride_nd, layer.padding_nd = (1,) * len(size), (0,) * len(size)
    return layer


def _channel_axis(tensor: ITensor) -> int:
    """The third from the end."""
    return max(len(tensor.shape or ()) - 3, 0)
