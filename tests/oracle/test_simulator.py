"""The simulator is held to what real TensorRT answered on a GPU."""

import pytest

from tests.oracle.recordings import answers, recorded
from tests.oracle.sweep import answers_of, computed, wrong_among

pytestmark = pytest.mark.simulated
SCENARIOS = ["static", "profiles", "shape_tensor", "int64"]
PARTS = 20


@pytest.mark.versions("8.5", "8.6")
@pytest.mark.parametrize("scenario", [*SCENARIOS, "implicit_batch"])
def test_bindings_answer_as_tensorrt_8_5_did(trt, scenario, tmp_path):
    assert answers("legacy_probe", scenario, tmp_path) == recorded("legacy_probe")[scenario]


@pytest.mark.versions("10.0", "10.16", "11.4")
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_named_tensors_answer_as_tensorrt_rtx_did(trt, scenario, tmp_path):
    assert answers("named_probe", scenario, tmp_path) == recorded("named_probe")[scenario]


@pytest.mark.slow
@pytest.mark.versions("8.5")
@pytest.mark.parametrize("part", range(PARTS))
def test_layers_compute_what_they_did_on_tensorrt_8_5(trt, part):
    names = computed()
    size = -(-len(names) // PARTS)
    assert wrong_among(answers_of(trt, names[part * size :][:size])) == {}
