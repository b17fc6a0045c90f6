import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from scorer import Scorer

WEIGHTS = np.array([[1, 0], [0, 1], [1, -1]], np.float32)


def make_scorer():
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "weights"], ["scores"])],
        "scorer",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", 3])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["rows", 2])],
        [numpy_helper.from_array(WEIGHTS, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return Scorer(model.SerializeToString(), features=3, max_rows=4)


def test_scores_each_row():
    assert make_scorer()([[1, 2, 3], [0, 1, 0]]).tolist() == [[4, -1], [0, 1]]


def test_refuses_too_many_rows():
    with pytest.raises(ValueError, match="shape"):
        make_scorer()(np.ones((5, 3)))


@pytest.mark.needs_gpu
def test_runs_on_an_nvidia_gpu():
    import pycuda.autoinit

    assert "NVIDIA" in pycuda.autoinit.device.name()
