"""A tiny ONNX model for the examples: it says whether an image is mostly red, green or blue."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

LABELS = ("red", "green", "blue")


def onnx_bytes(batch="n"):
    """From "image", (batch, 3, 4, 4), to "scores", (batch, 3)."""
    nodes = [
        helper.make_node("ReduceMean", ["image"], ["means"], axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["means", "weights"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["scores"]),
    ]
    graph = helper.make_graph(
        nodes,
        "colours",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [batch, 3, 4, 4])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [batch, 3])],
        [numpy_helper.from_array(3 * np.eye(3, dtype=np.float32), "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return model.SerializeToString()


def images(*labels):
    """One image of each of these colours."""
    batch = np.zeros((len(labels), 3, 4, 4), np.float32)
    for image, label in zip(batch, labels):
        image[LABELS.index(label)] = 1
    return batch


def print_predictions(scores):
    for row in np.reshape(scores, (-1, len(LABELS))):
        print(f"{LABELS[row.argmax()]} {row.max():.2f}")
