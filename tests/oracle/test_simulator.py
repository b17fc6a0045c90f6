"""The simulator is held to what real TensorRT answered on a GPU."""

import pytest

from tests.oracle.recordings import answers, recorded

pytestmark = [
    pytest.mark.simulated,
    # Networks built by hand, and so the implicit_batch scenario, are not simulated.
    pytest.mark.parametrize("scenario", ["static", "profiles", "shape_tensor", "int64"]),
]


@pytest.mark.versions("8.5", "8.6")
def test_bindings_answer_as_tensorrt_8_5_did(trt, scenario, tmp_path):
    assert answers("legacy_probe", scenario, tmp_path) == recorded("legacy_probe")[scenario]


@pytest.mark.versions("10.0", "10.16", "11.4")
def test_named_tensors_answer_as_tensorrt_rtx_did(trt, scenario, tmp_path):
    assert answers("named_probe", scenario, tmp_path) == recorded("named_probe")[scenario]
