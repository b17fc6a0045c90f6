"""Networks built by hand compute, through the shim, what they did on real TensorRT 8.5.3."""

import re

import pytest

from tests.oracle.sweep import (
    CASES,
    answers_of,
    computed,
    difference,
    recording,
    running,
    wrong_among,
)
from trtcompat.backends.library import library_of

FAMILIES = sorted({name.split()[0] for name in computed()})
#: One or two for each thing that the shim has to change.
SAMPLE = [
    r"activation_pair static ELU",
    r"convolution (static .*post_padding=\(0,2\) .*CAFFE|dynamic .*EXPLICIT_ROUND_UP)",
    r"gather implicit 1 \[-1,-3\] float32",
    r"identity static uint8 float32 dtype",
    r"pooling_last_window static MAX CAFFE_ROUND_UP",
    r"resize_to_shape static \(5,7\) resize_mode=LINEAR( nearest_rounding=FLOOR)?$",
    r"rnn static LSTM BIDIRECTION 1 lengths\+states",
    r"zero_point_on_one_side static quantize 1",
]
#: Those that are edited for TensorRT-RTX.
MENDED = [
    r"activation_pair static ELU",
    r"chain \w+ conv-(norm|square|uniform|third)-relu-conv-\w+$",
    r"chain static (scale-norm-square|add-scale-square)",
    r"chain_twice static (powers|elements)",
    r"fused_elementwise static conv POW",
    r"convolution dynamic .*EXPLICIT_ROUND_UP",
    r"deconvolution static dilation_nd",
    r"grouped static deconvolution . \(2,1,2\)",
]


def matching(patterns, names):
    return [name for name in names if re.match("|".join(patterns), name)]


@pytest.fixture
def shimmed(without_bindings, written_for):
    return written_for(8, packages=["tests"])


def test_every_case_is_recorded():
    """On TensorRT 8.5.3: python -m tests.oracle.sweep --record --match NAME answers.jsonl"""
    assert CASES.keys() == recording().keys()


@pytest.mark.slow
@pytest.mark.versions("11.4")
def test_a_sample(shimmed):
    assert wrong_among(answers_of(shimmed, matching(SAMPLE, computed()))) == {}


@pytest.mark.slow
@pytest.mark.simulated
@pytest.mark.versions("11.4")
def test_the_edits_for_rtx_change_no_answer(shimmed, monkeypatch):
    names, library = matching(MENDED, CASES), library_of(shimmed)
    plain = answers_of(shimmed, names)
    monkeypatch.setattr(library, "can", library.can._replace(compiles_at_run_time=True))
    mended = answers_of(shimmed, names)
    assert {name: difference(plain[name], mended[name]) for name in names} == dict.fromkeys(names)


@pytest.mark.slow
@pytest.mark.real_builder
def test_rtx_takes_every_edit_and_gives_the_old_shapes(written_for, capfd):
    """It only logs a setting that it refuses, and builds without it."""
    trt = written_for(8, packages=["tests"])
    builder = trt.Builder(trt.Logger(trt.Logger.ERROR))
    for name in matching(SAMPLE + MENDED, CASES):
        _, _, (shapes,) = running.build(trt, builder, [name])
        if name in computed():
            assert [*shapes.values()] == [y["declared"] for y in recording()[name]["outputs"]]
    assert "API Usage Error" not in capfd.readouterr().err


@pytest.mark.slow
@pytest.mark.simulated  # on a GPU: python -m tests.oracle.sweep
@pytest.mark.versions("11.4")
@pytest.mark.parametrize("family", FAMILIES)
def test_every_case(shimmed, family):
    names = [name for name in computed() if name.split()[0] == family]
    assert wrong_among(answers_of(shimmed, names)) == {}


@pytest.mark.versions("11.4")
def test_a_zero_point_stops_a_dequantize_layer(shimmed):
    (answer,) = answers_of(shimmed, ["quantize static 1 others float32"]).values()
    assert re.search(r"The layer 'case0.layer\d' has a zero point .* subtract", answer["refused"])


@pytest.mark.real_builder
@pytest.mark.parametrize("name", ["nms static 0", "non_zero static float32"])
def test_a_layer_that_rtx_lacks_is_named(written_for, name):
    (answer,) = answers_of(written_for(8, packages=["tests"]), [name]).values()
    assert re.search(r"cannot build the layer 'case0.layer\d'.* before it", answer["refused"])


@pytest.mark.versions("11.4")
def test_an_rnn_without_its_weights_says_which_call_is_missing(shimmed):
    (answer,) = answers_of(shimmed, ["rnn static TANH UNIDIRECTION 1 no_weights"]).values()
    assert "set_weights_for_gate(0, trt.RNNGateType.INPUT, True, ...)" in answer["refused"]
