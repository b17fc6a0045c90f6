"""An ONNX model standing in for a real plan."""

import json

import numpy as np
import pytest

import trtcompat
from tests.support import models
from trtcompat.errors import InputError, PlanError
from trtcompat.testing import simulate

pytestmark = pytest.mark.simulated

REAL = b"ftrt" + bytes(60)  # as far as the simulator reads one
X = np.array([[-1, 2, 3]], np.float32)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.engine").write_bytes(REAL)
    (tmp_path / "my model.onnx").write_bytes(models.relu((1, 3)))
    (tmp_path / "dynamic.onnx").write_bytes(models.relu())


def with_header(plan):
    header = json.dumps({"stride": 32}).encode()
    return len(header).to_bytes(4, "little") + header + plan


@pytest.mark.parametrize("version", ["8.5", "11.4"])
@pytest.mark.parametrize("content", [REAL, with_header(REAL)])
def test_the_model_runs_in_the_plans_place(tmp_path, version, content):
    (tmp_path / "a.engine").write_bytes(content)
    with simulate(version, plans={"a.engine": "my model.onnx"}), trtcompat.load(
        "a.engine"
    ) as engine:
        assert engine.run({"x": X})["y"].tolist() == [[0, 2, 3]]


def test_shapes_after_the_model_become_the_profile():
    with simulate("10.16", plans={"a.engine": "dynamic.onnx x=1x3:2x3:5x3"}) as trt:
        engine = trt.Runtime(trt.Logger()).deserialize_cuda_engine(REAL)
        assert list(map(tuple, engine.get_tensor_profile_shape("x", 0))) == [(1, 3), (2, 3), (5, 3)]


def test_a_real_plan_without_a_model_says_how_to_name_one():
    with simulate("11.4"), pytest.raises(PlanError, match="--trtcompat-plan"):
        trtcompat.load("a.engine")


@pytest.mark.parametrize(
    ("plans", "cause"),
    [
        ({"b.engine": "dynamic.onnx"}, "b.engine' is named"),
        ({"a.engine": "none.onnx"}, "none.onnx' is named"),
        ({"a.engine": "a.engine"}, "plan first and its ONNX model second"),
        ({"a.engine": __file__}, "Failed to parse"),
        ({"a.engine": "dynamic.onnx"}, "dynamic.onnx x=1x3:4x3:8x3"),
        ({"a.engine": "dynamic.onnx z=1x3"}, "no input 'z'"),
        ({"a.engine": "dynamic.onnx x=1x4"}, "profile 0 has dimensions"),
        ({"a.engine": "dynamic.onnx", "./a.engine": "my model.onnx"}, "the same bytes"),
    ],
)
def test_what_cannot_stand_in_is_refused_with_the_cause(plans, cause):
    with pytest.raises(InputError, match=cause), simulate("11.4", plans=plans) as trt:
        trt.Runtime(trt.Logger()).deserialize_cuda_engine(REAL)
