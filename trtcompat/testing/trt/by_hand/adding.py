"""The network's `add_` methods: the layer that each adds, and its arguments in TensorRT's order.

An argument is a setting of the layer, or else an input. `argument:setting` says that the two
have different names, and `?` that it may be left out.
"""

from __future__ import annotations

from typing import Any, Callable

from trtcompat.testing.trt.by_hand import (
    arithmetic,
    control,
    indexing,
    recurrent,
    sampling,
    windows,
)
from trtcompat.testing.trt.by_hand.arithmetic import INormalizationLayer
from trtcompat.testing.trt.by_hand.base import HandLayer
from trtcompat.testing.trt.by_hand.control import IIfConditional, ILoop
from trtcompat.testing.trt.layers import Graph, ITensor
from trtcompat.testing.trt.world import settings_of

_FILTER = "input num_output_maps kernel_shape:kernel_size_nd kernel bias?"
_PADDING = "input pre_padding:pre_padding_nd post_padding:post_padding_nd"
_POOLING = "input type:function window_size:window_size_nd"
LAYERS: dict[str, tuple[type[HandLayer], str]] = {
    "activation": (arithmetic.IActivationLayer, "input type:function"),
    "assertion": (control.IAssertionLayer, "condition message"),
    "cast": (arithmetic.ICastLayer, "input to_type"),
    "concatenation": (indexing.IConcatenationLayer, "inputs"),
    "constant": (arithmetic.IConstantLayer, "shape weights"),
    "convolution": (windows.IConvolutionLayer, _FILTER),
    "convolution_nd": (windows.IConvolutionLayer, _FILTER),
    "cumulative": (arithmetic.ICumulativeLayer, "input axis op exclusive reverse"),
    "deconvolution": (windows.IDeconvolutionLayer, _FILTER),
    "deconvolution_nd": (windows.IDeconvolutionLayer, _FILTER),
    "dequantize": (arithmetic.IDequantizeLayer, "input scale output_type:to_type?"),
    "einsum": (arithmetic.IEinsumLayer, "inputs equation"),
    "elementwise": (arithmetic.IElementWiseLayer, "input1 input2 op"),
    "fill": (indexing.IFillLayer, "shape op:operation output_type:to_type?"),
    "fully_connected": (
        windows.IFullyConnectedLayer,
        "input num_outputs:num_output_channels kernel bias?",
    ),
    "gather": (indexing.IGatherLayer, "input indices axis"),
    "gather_v2": (indexing.IGatherLayer, "input indices mode"),
    "grid_sample": (sampling.IGridSampleLayer, "input grid"),
    "identity": (arithmetic.IIdentityLayer, "input"),
    "lrn": (windows.ILRNLayer, "input window:window_size alpha beta k"),
    "matrix_multiply": (arithmetic.IMatrixMultiplyLayer, "input0 op0 input1 op1"),
    "nms": (indexing.INMSLayer, "boxes scores max_output_boxes_per_class indices_type?"),
    "non_zero": (indexing.INonZeroLayer, "input indices_type?"),
    "normalization": (arithmetic.INormalizationLayer, "input scale bias axesMask:axes"),
    "one_hot": (indexing.IOneHotLayer, "indices values depth axis"),
    "padding": (windows.IPaddingLayer, _PADDING),
    "padding_nd": (windows.IPaddingLayer, _PADDING),
    "parametric_relu": (arithmetic.IParametricReLULayer, "input slopes"),
    "pooling": (windows.IPoolingLayer, _POOLING),
    "pooling_nd": (windows.IPoolingLayer, _POOLING),
    "quantize": (arithmetic.IQuantizeLayer, "input scale output_type:to_type?"),
    "ragged_softmax": (arithmetic.IRaggedSoftMaxLayer, "input bounds"),
    "reduce": (arithmetic.IReduceLayer, "input op axes keep_dims"),
    "resize": (sampling.IResizeLayer, "input"),
    "reverse_sequence": (indexing.IReverseSequenceLayer, "input sequence_lens"),
    "rnn_v2": (recurrent.IRNNv2Layer, "input layer_count:num_layers hidden_size max_seq_length op"),
    "scale": (arithmetic.IScaleLayer, "input mode shift? scale? power?"),
    "scale_nd": (arithmetic.IScaleLayer, "input mode shift? scale? power? channel_axis"),
    "scatter": (indexing.IScatterLayer, "data indices updates mode"),
    "select": (arithmetic.ISelectLayer, "condition then_input else_input"),
    "shape": (indexing.IShapeLayer, "input"),
    "shuffle": (indexing.IShuffleLayer, "input"),
    "slice": (sampling.ISliceLayer, "input start shape stride"),
    "softmax": (arithmetic.ISoftMaxLayer, "input"),
    "squeeze": (indexing.ISqueezeLayer, "input axes"),
    "topk": (indexing.ITopKLayer, "input op k axes indices_type?"),
    "unary": (arithmetic.IUnaryLayer, "input op"),
    "unsqueeze": (indexing.IUnsqueezeLayer, "input axes"),
}
# With implicit batch, these return None.
_EXPLICIT_ONLY = "assertion grid_sample if_conditional loop nms reverse_sequence select shape"


class Adding(Graph):
    def add_if_conditional(self) -> IIfConditional | None:
        return IIfConditional(self) if _allows(self, "if_conditional") else None

    def add_normalization_v2(
        self, input: ITensor, scale: ITensor, bias: ITensor, axesMask: int
    ) -> INormalizationLayer:
        return INormalizationLayer(self, [input, scale, bias], axes=axesMask, is_v2=True)

    def add_loop(self) -> ILoop | None:
        return ILoop(self) if _allows(self, "loop") else None


def _allows(network: Graph, name: str) -> bool:
    if network.implicit_batch and name in _EXPLICIT_ONLY.split():
        where = f"INetworkDefinition::add{name.title().replace('_', '')}"
        return network.log.error(where, "!hasImplicitBatchDimension()")
    return True


def _method(name: str, layer: type[HandLayer], signature: str) -> Callable[..., Any]:
    """Its annotations tell `binding` how to convert each argument."""
    words = [(word.rstrip("?").split(":"), word.endswith("?")) for word in signature.split()]
    targets = {names[0]: names[-1] for names, _ in words}
    required = {names[0] for names, optional in words if not optional}
    tensors = [argument for argument, target in targets.items() if not layer.is_setting(target)]

    def add(network: Graph, *args: Any, **kwargs: Any) -> HandLayer | None:
        given = {**dict(zip(targets, args)), **kwargs}
        if len(given) < len(args) + len(kwargs) or not required <= set(given) <= set(targets):
            raise TypeError(f"add_{name}(): incompatible function arguments. It takes {[*targets]}")
        inputs = given["inputs"] if "inputs" in given else [given[each] for each in tensors]
        settings = {targets[k]: v for k, v in given.items() if k not in tensors and v is not None}
        return layer(network, inputs, **settings) if _allows(network, name) else None

    native: type = layer
    types = {**settings_of(native), "inputs": "list[ITensor]"}
    add.__name__, add.__annotations__ = f"add_{name}", {"return": layer.__name__}
    for argument, target in targets.items():
        kind = types.get(target, "ITensor")
        is_nullable = kind == "WeightsArray" and argument not in required
        add.__annotations__[argument] = f"{kind} | None" if is_nullable else kind
    return add


for _name, _row in LAYERS.items():
    setattr(Adding, f"add_{_name}", _method(_name, *_row))
