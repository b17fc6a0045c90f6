"""Each mistake names its cause and cure, and the engine works on the next call."""

import numpy as np
import pytest

import trtcompat
from tests.support import models
from tests.support.models import batches, noise

pytestmark = pytest.mark.versions("8.4", "8.5", "11.4")
GOOD = np.ones((2, 3), np.float32)


def read_only():
    array = GOOD.copy()
    array.flags.writeable = False
    return array


BAD_CALLS = [
    ({"X": GOOD}, None, r"Unknown input 'X'\. The inputs are 'x'"),
    ({"x": GOOD, "z": GOOD}, None, r"Unknown input 'z'"),
    ({}, None, r"Missing input 'x'"),
    (GOOD, None, r"dict by name, such as \{'x': array\}"),
    ({"x": GOOD[0]}, None, r"rank 1.*rank 2.*array\[None\]"),
    ({"x": GOOD.T}, None, r"shape \(3, 2\), but the engine takes \(-1, 3\)"),
    ({"x": noise(9, 3)}, None, r"(?s)\(9, 3\).*0: 'x' \(1, 3\) to \(4, 3\).*\(5, 3\) to \(8, 3\)"),
    ({"x": GOOD.astype(np.uint8)}, None, r"takes float32, but got uint8.*astype"),
    ({"x": GOOD.astype(complex)}, None, r"got complex128"),
    ({"x": None}, None, r"got NoneType"),
    ({"x": np.full((2, 3), 1e300)}, None, r"cannot hold its value 1e\+300"),
    ({"x": GOOD}, {"z": GOOD.copy()}, r"Unknown output 'z'\. The outputs are 'y'"),
    ({"x": GOOD}, {"y": noise(3, 3)}, r"shape \(3, 3\), but this call's output has shape \(2, 3\)"),
    ({"x": GOOD}, {"y": np.empty((2, 3))}, r"float64, but must be float32"),
    ({"x": GOOD}, {"y": read_only()}, r"read-only"),
    ({"x": GOOD}, {"y": [0]}, r"must be a NumPy array"),
]


def test_bad_calls(stack):
    engine = stack.engine(models.relu(), batches(1, 2, 4), batches(5, 6, 8))
    for n, (feeds, out, message) in enumerate(BAD_CALLS):
        with pytest.raises(trtcompat.InputError, match=message):
            engine.run(feeds, out=out)
        for _ in range(6):  # enough for the next mistake to meet the shortcut for repeated calls
            assert engine.run({"x": GOOD * n})["y"].tolist() == [[n] * 3] * 2


def test_integers_are_not_wrapped_or_rounded(stack):
    engine = stack.engine(models.lookup())
    with pytest.raises(trtcompat.InputError, match=f"cannot hold its value {2**63}"):
        engine.run({"ids": np.array([0, 1, 2**63], np.uint64)})
    with pytest.raises(trtcompat.InputError, match="got float32"):
        engine.run({"ids": np.zeros(3, np.float32)})


def test_inputs_that_disagree_with_each_other(stack):
    engine = stack.engine(models.subtract(("n", 3)), batches(1, 4, 20_000, "a", "b"))
    for _ in range(2):
        with pytest.raises(trtcompat.InputError, match=r"'a' of shape \(2, 3\).*\(4, 3\)"):
            engine.run({"a": GOOD, "b": noise(4, 3)})
        assert engine.run({"a": GOOD * 3, "b": GOOD})["difference"].tolist() == [[2] * 3] * 2


@pytest.mark.parametrize("to", [(9, 3), (2, 9), (2, -1)])
def test_shape_values_outside_the_profile(stack, to):
    engine = stack.engine(models.expand(), {"to": ((1, 2), (2, 3), (4, 5))})
    with pytest.raises(trtcompat.InputError, match="'to' holding"):
        engine.run({"to": to, "x": [[1.0]]})
    assert engine.run({"to": (1, 2), "x": [[1.0]]})["y"].tolist() == [[1, 1]]


def test_things_that_are_not_plans(stack, tmp_path):
    plan = stack.plan(models.subtract())
    lfs = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
    for data, message in [
        (b"", "empty"),
        (plan[: len(plan) // 2], "cut off"),
        (plan[:-1], "cut off"),
        (plan[:10], "cut off"),
        (models.relu(), r"ONNX model, not a plan.*build"),
        (lfs, "git lfs pull"),
        (b"<html>Not Found</html>" * 9, "not a plan"),
        (b'\xff\xff\x00\x00{"a": 1}' + plan[:100], "Ultralytics header is damaged or cut off"),
        (tmp_path / "absent.engine", r"absent\.engine.*Check the path"),
    ]:
        with pytest.raises(trtcompat.PlanError, match=message):
            stack.load(data)


def test_bad_options(stack):
    plan = stack.plan(models.subtract())
    for options, message in [
        ({"api": "v3"}, "Choose auto, bindings, tensors"),
        ({"memory": "torch"}, "Choose auto, cuda-python, pycuda"),
        ({"tensorrt": "trt"}, "Choose auto, tensorrt, tensorrt_rtx, tensorrt_lean"),
        ({"device": 64}, "no GPU 64"),
        ({"device": "cuda:0"}, "GPU's number"),
        ({"max_runners": 0}, "from 1 up"),
        ({"plugins": ["libabsent_plugin.so"]}, r"libabsent_plugin\.so.*Check the path"),
    ]:
        with pytest.raises(trtcompat.TrtCompatError, match=message):
            stack.load(plan, **options)
