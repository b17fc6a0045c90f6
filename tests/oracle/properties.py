"""Every readable property of fresh objects, as a script for TensorRT 8 sees them.

python -m tests.oracle.properties OUT.json
"""

import functools
import json
import sys
from pathlib import Path

import numpy as np

from tests.oracle.isolation import run_batches
from tests.oracle.sweep.workers import old_tensorrt
from trtcompat.testing import surfaces

SURFACE = surfaces.load("8.5")
#: How to make each layer from the network `n`, a float `x` and an integer `i`, both (2, 2, 2, 2).
LAYERS = {
    "IActivationLayer": "n.add_activation(x, trt.ActivationType.RELU)",
    **{
        f"IActivationLayer {name}": f"n.add_activation(x, trt.ActivationType.{name})"
        for name in ("LEAKY_RELU", "ELU", "SELU", "SOFTPLUS", "CLIP", "HARD_SIGMOID")
    },
    "IAssertionLayer": "n.add_assertion(const(True), 'text')",
    "IConcatenationLayer": "n.add_concatenation([x, x])",
    "IConditionLayer": "n.add_if_conditional().set_condition(const(True))",
    "IConstantLayer": "n.add_constant((2, 2), ones[:4])",
    "IConvolutionLayer": "n.add_convolution(x, 2, (1, 1), ones[:4])",
    "IConvolutionLayer 3-D": "n.add_convolution_nd(const(ONE), 1, (1, 1, 1), ones[:1])",
    "IDeconvolutionLayer": "n.add_deconvolution(x, 2, (1, 1), ones[:4])",
    "IDequantizeLayer": "n.add_dequantize(x, const(np.float32(1)))",
    "IEinsumLayer": "n.add_einsum([x], 'abcd->a')",
    "IElementWiseLayer": "n.add_elementwise(x, x, trt.ElementWiseOperation.LESS)",
    "IFillLayer": "n.add_fill((2,), trt.FillOperation.LINSPACE)",
    "IFullyConnectedLayer": "n.add_fully_connected(x, 2, ones[:16])",
    "IGatherLayer": "n.add_gather(x, i, 1)",
    "IGatherLayer ND": "n.add_gather_v2(x, i, trt.GatherMode.ND)",
    "IGridSampleLayer": "n.add_grid_sample(x, x)",
    "IIdentityLayer": "n.add_identity(i)",
    "IIfConditionalInputLayer": "n.add_if_conditional().add_input(x)",
    "IIteratorLayer": "n.add_loop().add_iterator(x)",
    "ILRNLayer": "n.add_lrn(x, 3, 0.5, 0.5, 1)",
    "ILoopOutputLayer": "(o := n.add_loop()).add_loop_output(out(o.add_recurrence(x)), LAST)",
    "IMatrixMultiplyLayer": "n.add_matrix_multiply(*[x, trt.MatrixOperation.NONE] * 2)",
    "INMSLayer": "n.add_nms(*[const(ones.reshape(1, 4, 4))] * 2, const(np.int32(1)))",
    "INonZeroLayer": "n.add_non_zero(x)",
    "IOneHotLayer": "n.add_one_hot(i, const(ones[:2]), const(np.int32(2)), 1)",
    "IPaddingLayer": "n.add_padding(x, (1, 0), (0, 1))",
    "IParametricReLULayer": "n.add_parametric_relu(x, x)",
    "IPoolingLayer": "n.add_pooling(x, trt.PoolingType.MAX, (2, 2))",
    "IQuantizeLayer": "n.add_quantize(x, const(np.float32(1)))",
    "IRNNv2Layer": "n.add_rnn_v2(x, 2, 3, 2, trt.RNNOperation.LSTM)",
    "IRecurrenceLayer": "n.add_loop().add_recurrence(x)",
    "IReduceLayer": "n.add_reduce(x, trt.ReduceOperation.SUM, 2, False)",
    "IResizeLayer": "n.add_resize(x)",
    "IResizeLayer linear": "put(n.add_resize(x), resize_mode=LINEAR, scales=[1] * 4)",
    "IResizeLayer shaped": "put(n.add_resize(x), shape=(2, 2, 4, 4))",
    "IScaleLayer": "n.add_scale(x, trt.ScaleMode.UNIFORM)",
    "IScaleLayer norm": "n.add_scale(x, trt.ScaleMode.CHANNEL, *[ones[:2]] * 3)",
    "IScatterLayer": "n.add_scatter(x, i, x, trt.ScatterMode.ELEMENT)",
    "ISelectLayer": "n.add_select(n.add_input('b', trt.bool, x.shape), x, x)",
    "IShapeLayer": "n.add_shape(x)",
    "IShuffleLayer": "n.add_shuffle(x)",
    "ISliceLayer": "n.add_slice(x, *[(1, 1, 1, 1)] * 3)",
    "ISoftMaxLayer": "n.add_softmax(x)",
    "ITopKLayer": "n.add_topk(x, trt.TopKOperation.MAX, 1, 2)",
    "ITripLimitLayer": "n.add_loop().add_trip_limit(const(np.int32(1)), trt.TripLimit.COUNT)",
    "IUnaryLayer": "n.add_unary(x, trt.UnaryOperation.ABS)",
}
OTHERS = {
    "Builder": "builder",
    "IBuilderConfig": "builder.create_builder_config()",
    "INetworkDefinition": "n",
    "IOptimizationProfile": "builder.create_optimization_profile()",
    "ITensor input": "x",
    "ITensor inner": "out(n.add_identity(x))",
    "ITensor shape": "out(n.add_shape(x))",
    "ITensor constant": "const(ones)",
    "ITensor scalar": "const(np.float32(1))",
    "Runtime": "runtime",
    "ICudaEngine": "engine()",
    "IExecutionContext": "engine().create_execution_context()",
}
#: Getters, which are properties in all but syntax.
GETTERS = {
    "Layer": [
        "get_output_type(0)",
        "output_type_is_set(0)",
        "get_output(0).shape",
        "get_output(0).dtype",
    ],
    "IBuilderConfig": [
        *(f"get_flag(trt.BuilderFlag.{name})" for name in SURFACE.enums["BuilderFlag"]),
        *(
            f"get_preview_feature(trt.PreviewFeature.{name})"
            for name in SURFACE.enums["PreviewFeature"]
        ),
        "get_quantization_flag(trt.QuantizationFlag.CALIBRATE_BEFORE_FUSION)",
        "get_calibration_profile()",
        "get_timing_cache()",
    ],
}
NAMES = [f"{name}, {mode}" for mode in ("explicit", "implicit") for name in {**OTHERS, **LAYERS}]


def answers(trt, names):
    return {name: _read_all(trt, *name.split(", ")) for name in names}


def _read_all(trt, name, mode):
    scope = _scope(trt, mode)
    try:
        scope["it"] = subject = eval({**OTHERS, **LAYERS}[name], scope)
    except Exception as error:
        return {"refused": repr(error)}
    if subject is None:
        return {"refused": "None"}
    owner = name.split()[0]
    public = [member for member in SURFACE.classes[owner] if not member.startswith("_")]
    getters = GETTERS.get("Layer" if name in LAYERS else owner, [])
    found = {member: _read(scope, f"it.{member}") for member in public + getters}
    return {member: value for member, value in found.items() if value != "method"}


def _scope(trt, mode):
    logger = trt.Logger(trt.Logger.INTERNAL_ERROR)
    builder, runtime, kept = trt.Builder(logger), trt.Runtime(logger), []
    n = builder.create_network(int(mode == "explicit"))
    x, i = (
        n.add_input(name, dtype, [2] * 4) for name, dtype in [("x", trt.float32), ("i", trt.int32)]
    )

    def out(layer):
        return layer.get_output(0)

    def const(value):
        kept.append(np.array(value))
        return out(n.add_constant(kept[-1].shape, kept[-1].reshape(-1)))

    def put(layer, **settings):
        for name, value in settings.items():
            setattr(layer, name, value)
        return layer

    def engine():
        for tensor in (x, i):
            n.mark_output(out(n.add_elementwise(tensor, tensor, trt.ElementWiseOperation.SUM)))
        kept.append(builder.build_engine(n, builder.create_builder_config()))
        return kept[-1]

    ones, ONE = np.ones(16, np.float32), np.ones([1] * 5, np.float32)
    LAST, LINEAR = trt.LoopOutput.LAST_VALUE, trt.ResizeMode.LINEAR
    return {"np": np, **locals()}


def _read(scope, expression):
    try:
        return _plain(eval(expression, scope))
    except Exception as error:
        return {"raises": type(error).__name__}


def _plain(value):
    kind = type(value).__name__
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, np.ndarray):
        return {value.dtype.name: value.tolist()}
    if kind.startswith("Dims") or kind in ("Permutation", "list", "tuple"):
        return {kind: list(value) if value.__len__() >= 0 else None}
    if hasattr(type(value), "__members__"):
        return value.name
    return "method" if callable(value) else f"a {kind}"


def _start():
    trt = old_tensorrt()
    _start.builder = trt.Builder(trt.Logger(trt.Logger.INTERNAL_ERROR))
    return functools.partial(answers, trt)


def read_in_workers():
    found = {}
    run_batches(_start, [[name] for name in NAMES], found.update, processes=1)
    return found


if __name__ == "__main__":
    rows = (f"{json.dumps(name)}: {json.dumps(row)}" for name, row in read_in_workers().items())
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(rows) + "\n}\n")
