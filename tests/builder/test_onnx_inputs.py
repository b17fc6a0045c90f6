import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto as T
from onnx import helper

from tests.builder import models
from tests.support.models import linear, node, onnx_model, reference
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.onnx_inputs import with_input_types, with_int32_inputs
from trtcompat.errors import InputError


def test_names_order_and_results_are_kept():
    narrowed = with_int32_inputs(OnnxModel(models.tokens("n"))).data
    assert [value.name for value in onnx.load_from_string(narrowed).graph.input] == ["ids", "shift"]
    feeds = {"ids": np.int32([2, 0]), "shift": np.zeros((1, 3), np.float32)}
    assert reference(narrowed, feeds)["best"].tolist() == [1, 2]


def test_branches_that_read_the_input_still_get_int64():
    def branch(operator):
        output = helper.make_tensor_value_info(operator, T.INT64, [1])
        return helper.make_graph([node(operator, ["n", "two"], [operator])], operator, [], [output])

    model = onnx_model(
        [node("If", ["add"], ["y"], then_branch=branch("Add"), else_branch=branch("Mul"))],
        [("add", T.BOOL, []), ("n", T.INT64, [1])],
        [("y", T.INT64, [1])],
        two=np.int64([2]),
    )
    narrowed = with_int32_inputs(OnnxModel(model)).data
    assert reference(narrowed, {"add": np.array(False), "n": np.int32([5])})["y"].tolist() == [10]


def test_weights_listed_as_inputs_are_left_alone():
    model = OnnxModel(
        onnx_model(
            [node("Reshape", ["x", "shape"], ["y"])],
            [("x", T.FLOAT, [4]), ("shape", T.INT64, [2])],
            [("y", T.FLOAT, [2, 2])],
            shape=np.int64([2, 2]),
        )
    )
    assert with_int32_inputs(model) is model


@pytest.mark.parametrize("data", [linear(), b"not a model"], ids=["no int64", "not ONNX"])
def test_other_models_come_back_untouched(data):
    model = OnnxModel(data)
    assert with_int32_inputs(model) is model


def test_without_onnx_the_model_is_left_to_the_live_pass(monkeypatch):
    model = OnnxModel(models.tokens())
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert with_int32_inputs(model) is model


def test_any_type_can_be_given():
    model = with_input_types(OnnxModel(linear()), {"x": np.float16})
    assert reference(model.data, {"x": np.float16([[1, 2, 3]])})["y"].tolist() == [[4, -1]]


def test_an_unknown_input_is_named():
    with pytest.raises(InputError, match=r"'z' is no input.*\['x'\]"):
        with_input_types(OnnxModel(linear()), {"z": np.float16})


def test_external_data_is_listed_and_part_of_the_digest(tmp_path):
    path = models.save_with_external_data(models.perceptron(), tmp_path)
    model, weights = OnnxModel.read(path), tmp_path / "weights.bin"
    assert model.external_files() == [weights]
    before = model.digest()
    weights.write_bytes(weights.read_bytes()[::-1])
    assert model.digest() != before
