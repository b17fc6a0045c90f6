"""Small ONNX models, as bytes."""

import numpy as np
from onnx import TensorProto as T
from onnx import helper, numpy_helper

from trtcompat.extras import require_onnxruntime

node = helper.make_node


def onnx_model(nodes, inputs, outputs, opset=13, **constants):
    """`inputs` and `outputs` hold (name, element type, shape); keywords become initializers."""
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info(*spec) for spec in inputs],
        [helper.make_tensor_value_info(*spec) for spec in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def efficient_nms():
    """A stock plugin's model: it chooses among three boxes of one class."""
    attributes = {"max_output_boxes": 4, "score_threshold": 0.25, "iou_threshold": 0.5}
    attributes.update(background_class=-1, score_activation=0, box_coding=0)
    outputs = [("count", T.INT32, [1, 1]), ("kept", T.FLOAT, [1, 4, 4])]
    outputs += [("best", T.FLOAT, [1, 4]), ("classes", T.INT32, [1, 4])]
    names = [name for name, _, _ in outputs]
    nodes = [node("EfficientNMS_TRT", ["boxes", "scores"], names, **attributes)]
    inputs = [("boxes", T.FLOAT, [1, 3, 4]), ("scores", T.FLOAT, [1, 3, 1])]
    return onnx_model(nodes, inputs, outputs)


def reference(model, feeds):
    """What onnxruntime answers, by output name."""
    onnxruntime = require_onnxruntime("The reference")
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feeds)))


def relu(shape=("n", 3)):
    """y = max(x, 0)"""
    return onnx_model(
        [node("Relu", ["x"], ["y"])], [("x", T.FLOAT, shape)], [("y", T.FLOAT, shape)]
    )


def linear(batch="n"):
    """y = x @ w, from (batch, 3) to (batch, 2)"""
    return onnx_model(
        [node("MatMul", ["x", "w"], ["y"])],
        [("x", T.FLOAT, [batch, 3])],
        [("y", T.FLOAT, [batch, 2])],
        w=np.array([[1, 0], [0, 1], [1, -1]], np.float32),
    )


def subtract(shape=(2, 3)):
    """difference = a - b and positive = max(difference, 0), declared in the other order"""
    return onnx_model(
        [node("Sub", ["a", "b"], ["difference"]), node("Relu", ["difference"], ["positive"])],
        [("a", T.FLOAT, shape), ("b", T.FLOAT, shape)],
        [("positive", T.FLOAT, shape), ("difference", T.FLOAT, shape)],
    )


def expand():
    """y = x broadcast to the shape that the input `to` holds"""
    return onnx_model(
        [node("Expand", ["x", "to"], ["y"])],
        [("to", T.INT64, [2]), ("x", T.FLOAT, [1, 1])],
        [("y", T.FLOAT, ["h", "w"])],
    )


def nonzero(length="n"):
    """indices = where x is not zero, whose shape depends on the data; and negated = -x"""
    return onnx_model(
        [node("NonZero", ["x"], ["indices"]), node("Neg", ["x"], ["negated"])],
        [("x", T.FLOAT, [length])],
        [("indices", T.INT64, [1, "found"]), ("negated", T.FLOAT, [length])],
    )


def lookup():
    """y = table[ids], where the table holds 0, 10, 20, 30"""
    return onnx_model(
        [node("Gather", ["table", "ids"], ["y"])],
        [("ids", T.INT64, [3])],
        [("y", T.FLOAT, [3])],
        table=np.arange(4, dtype=np.float32) * 10,
    )


def cast(source, target, shape=(4,)):
    """y = x in another element type"""
    return onnx_model(
        [node("Cast", ["x"], ["y"], to=target)], [("x", source, shape)], [("y", target, shape)]
    )


def batches(low, best, high, *names, rest=(3,)):
    """A profile over the first axis of the named inputs, or of "x"."""
    return {name: tuple((n, *rest) for n in (low, best, high)) for name in names or ("x",)}


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
