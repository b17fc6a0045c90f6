"""On 10.x, `build` makes a network strongly typed where the model's types call for it."""

import numpy as np
import pytest
from onnx import TensorProto as T

import trtcompat
from tests.builder.workbench import Workbench
from tests.support.models import cast, linear, node, onnx_model
from trtcompat.builder.typing_mode import is_strongly_typed

pytestmark = [pytest.mark.simulated, pytest.mark.versions("10.0", "10.16")]


def through(element_type):
    nodes = [
        node("Cast", ["x"], ["narrow"], to=element_type),
        node("Cast", ["narrow"], ["y"], to=1),
    ]
    return onnx_model(nodes, [("x", T.FLOAT, [1])], [("y", T.FLOAT, [1])], 19)


@pytest.mark.parametrize(
    ("model", "strong"),
    [
        (linear(2), False),
        (through(T.FLOAT16), False),
        (through(T.BFLOAT16), True),
        (through(T.FLOAT8E4M3FN), True),
        (cast(T.BFLOAT16, T.FLOAT), True),
    ],
    ids=["fp32", "fp16", "bf16", "fp8", "a bf16 input"],
)
def test_only_newer_types_make_a_network_strongly_typed(library, model, strong):
    assert is_strongly_typed(library, Workbench(library, model).network) == strong


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_such_a_model_builds_as_written_and_without_precision_flags(trt, precision):
    with trtcompat.build(through(T.BFLOAT16), precision=precision) as engine:
        assert engine.run({"x": np.float32([259])})["y"] == 260
