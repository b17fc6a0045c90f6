"""Small models that each stress one side of the graph passes."""

import numpy as np
import onnx
from onnx import TensorProto as T
from onnx import helper

from tests.support.models import node, onnx_model
from trtcompat.extras import require_onnxruntime

F = T.FLOAT


def normal(*shape, deviation=0.3, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, deviation, shape).astype(np.float32)


def relative_error(actual, expected):
    return np.linalg.norm(actual.astype(np.float64) - expected) / np.linalg.norm(expected)


def run_as_written(model, feeds):
    """The output y with no operator fused: onnxruntime's INT8 kernels saturate on some CPUs."""
    onnxruntime = require_onnxruntime("The reference")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return session.run(["y"], feeds)[0]


def after_product(*nodes, weights=None, opset=13, **constants):
    """product = x @ weights, of shape (2, 4), then `nodes`, which end in y."""
    return onnx_model(
        [node("MatMul", ["x", "w"], ["product"], name="product"), *nodes],
        [("x", F, [2, 4])],
        [("y", F, None)],
        opset,
        w=normal(4, 4) if weights is None else np.float32(weights),
        **constants,
    )


def perceptron(batch=16, opset=13):
    return onnx_model(
        [
            node("Gemm", ["x", "w1", "b1"], ["hidden"], name="first", transB=1),
            node("Relu", ["hidden"], ["active"], name="relu"),
            node("MatMul", ["active", "w2"], ["y"], name="second"),
        ],
        [("x", F, [batch, 64])],
        [("y", F, [batch, 16])],
        opset,
        w1=normal(32, 64),
        b1=normal(32),
        w2=normal(32, 16),
    )


def residual():
    """From (4, 3, 16, 16), through one residual block, to (4, 10)."""
    return onnx_model(
        [
            node("Conv", ["x", "w1", "b"], ["c1"], pads=[1] * 4),
            node("Relu", ["c1"], ["r1"]),
            node("Conv", ["r1", "w2"], ["c2"], pads=[1] * 4),
            node("Add", ["c2", "r1"], ["sum"]),
            node("Relu", ["sum"], ["r2"]),
            node("GlobalAveragePool", ["r2"], ["pool"]),
            node("Flatten", ["pool"], ["flat"]),
            node("Gemm", ["flat", "g"], ["y"], transB=1),
        ],
        [("x", F, [4, 3, 16, 16])],
        [("y", F, [4, 10])],
        w1=normal(16, 3, 3, 3),
        b=normal(16),
        w2=normal(16, 16, 3, 3),
        g=normal(10, 16),
    )


def image_layers():
    """Every kind of layer that follows a convolution into FP16, and an output read inside."""
    return onnx_model(
        [
            node("Conv", ["x", "w"], ["convolved"]),
            node("BatchNormalization", ["convolved", "s", "s", "s", "s"], ["normed"]),
            node("PRelu", ["normed", "slope"], ["active"]),
            node("Resize", ["active", "", "factors"], ["resized"], mode="linear"),
            node("Pad", ["resized", "pads", "floor"], ["padded"]),
            node("ConvTranspose", ["padded", "d", "s"], ["spread"]),
            node("Clip", ["spread", "floor"], ["clipped"]),
            node("Greater", ["clipped", "floor"], ["above"]),
            node("Where", ["above", "clipped", "floor"], ["chosen"]),
            node("AveragePool", ["chosen"], ["y"], kernel_shape=[2, 2]),
        ],
        [("x", F, [1, 2, 4, 4])],
        [("y", F, None), ("convolved", F, None)],
        w=normal(3, 2, 1, 1),
        s=np.float32([0.5, 1, 1.5]),
        slope=normal(3, 1, 1),
        factors=np.float32([1, 1, 2, 2]),
        pads=np.int64([0, 0, 1, 1, 0, 0, 1, 1]),
        floor=np.float32(0.1),
        d=normal(3, 3, 2, 2),
    )


def recurrent(operator="LSTM", direction="forward"):
    rows = 8 * {"LSTM": 4, "GRU": 3, "RNN": 1}[operator]
    ways = 2 if direction == "bidirectional" else 1
    return onnx_model(
        [
            node("MatMul", ["x", "embed"], ["steps"]),
            node(operator, ["steps", "w", "r", "b"], ["all"], hidden_size=8, direction=direction),
            node("MatMul", ["all", "project"], ["y"]),
        ],
        [("x", F, [5, 2, 4])],
        [("y", F, None)],
        embed=normal(4, 4),
        project=normal(8, 3),
        w=normal(ways, rows, 4),
        r=normal(ways, rows, 8),
        b=normal(ways, 2 * rows),
    )


def branches():
    """An If whose two branches read the same FP16 tensor."""

    def branch(name, weights):
        output = helper.make_tensor_value_info(name, F, [2, 4])
        return helper.make_graph([node("MatMul", ["product", weights], [name])], name, [], [output])

    return after_product(
        node("ReduceSum", ["x"], ["total"], keepdims=0),
        node("Greater", ["total", "zero"], ["positive"]),
        node("If", ["positive"], ["y"], then_branch=branch("a", "w"), else_branch=branch("b", "v")),
        v=normal(4, 4, seed=1),
        zero=np.float32(0),
    )


def loop():
    """Three times over: state = tanh(state @ w + product)."""
    info = helper.make_tensor_value_info
    body = helper.make_graph(
        [
            node("MatMul", ["state", "w"], ["turned"]),
            node("Add", ["turned", "product"], ["summed"]),
            node("Tanh", ["summed"], ["next"]),
            node("Identity", ["going"], ["going_on"]),
        ],
        "body",
        [info("turn", T.INT64, []), info("going", T.BOOL, []), info("state", F, [2, 4])],
        [info("going_on", T.BOOL, []), info("next", F, [2, 4])],
    )
    return after_product(
        node("Loop", ["turns", "go", "product"], ["y"], body=body), turns=np.int64(3), go=True
    )


def attention(inputs="qkv", shape=(1, 2, 8, 16)):
    """Opset 23's, with a causal mask. A letter names each of the query, the key and the value."""
    return onnx_model(
        [node("Attention", [*inputs, "mask"], ["y"])],
        [(name, F, shape) for name in sorted(set(inputs))],
        [("y", F, shape)],
        opset=23,
        mask=np.triu(np.full((shape[2], shape[2]), -np.inf, np.float32), 1),
    )


def tokens(length=3):
    """best = argmax(table[ids] + shift), between int64 tensors, with a float input after them."""
    return onnx_model(
        [
            node("Gather", ["table", "ids"], ["rows"]),
            node("Add", ["rows", "shift"], ["scores"]),
            node("ArgMax", ["scores"], ["best"], axis=1, keepdims=0),
        ],
        [("ids", T.INT64, [length]), ("shift", F, [1, 3])],
        [("best", T.INT64, [length]), ("scores", F, [length, 3])],
        table=np.float32([[0, 0, 1], [1, 0, 0], [0, 1, 0]]),
    )


def feeds_for(model, seed=1):
    """Random values for a model whose inputs are all float and static."""
    return {
        value.name: normal(
            *(axis.dim_value for axis in value.type.tensor_type.shape.dim), deviation=1, seed=seed
        )
        for value in onnx.load_from_string(model).graph.input
    }


def save_with_external_data(model, folder):
    folder.mkdir(exist_ok=True)
    path = folder / "model.onnx"
    options = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    onnx.save(onnx.load_from_string(model), str(path), **options)
    return path
