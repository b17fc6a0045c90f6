"""Networks built by hand compute, through the shim, what they did on real TensorRT 8.5.3."""

import re

import pytest

from tests.oracle.sweep import answers_of, computed, wrong_among

FAMILIES = sorted({name.split()[0] for name in computed()})
#: One or two for each thing that the shim has to change.
SAMPLE = [
    r"activation_pair static ELU",
    r"chain static conv-(norm|square)-relu-conv-",
    r"convolution (static .*post_padding=\(0,2\) .*CAFFE|dynamic .*EXPLICIT_ROUND_UP)",
    r"gather implicit 1 \[-1,-3\] float32",
    r"grouped static deconvolution 2 \(2,1,2\)",
    r"pooling_last_window static MAX CAFFE_ROUND_UP",
    r"resize_to_shape static \(5,7\) resize_mode=LINEAR( nearest_rounding=FLOOR)?$",
    r"rnn static LSTM BIDIRECTION 1 lengths\+states",
    r"zero_point_on_one_side static quantize 1",
]


@pytest.fixture
def shimmed(without_bindings, written_for):
    return written_for(8, packages=["tests"])


@pytest.mark.versions("11.4")
def test_a_sample(shimmed):
    names = [name for name in computed() if re.match("|".join(SAMPLE), name)]
    assert wrong_among(answers_of(shimmed, names)) == {}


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
