import pytest

from tests.port.support import PARSED, assert_left_alone, port, reports

SETS = "layer.get_output(0).allowed_formats = 1 << int(trt.TensorFormat.CHW4)\n"
MARKS = "network.mark_output(layer.get_output(0))\n"


@pytest.mark.parametrize(
    ("before", "marks"), [("", MARKS), ("y = layer.get_output(0)\n", "network.mark_output(y)\n")]
)
def test_format_moves_below_the_mark(before, marks):
    assert port(before + SETS + marks, PARSED, written_for="8").endswith(before + marks + SETS)


def test_each_layer_of_one_variable_keeps_its_own_format():
    first, second = "layer = network.get_layer(0)\n", "layer = network.get_layer(1)\n"
    ported = port(first + SETS + MARKS + second + SETS + MARKS, PARSED)
    assert ported.endswith(first + MARKS + SETS + second + MARKS + SETS)


def test_format_that_cannot_move_is_for_review():
    assert reports(f"{SETS}if wanted:\n    {MARKS}", PARSED) == [("output-format", "review")]


def test_inputs_and_marked_outputs_are_left_alone():
    assert_left_alone("network.get_input(0).allowed_formats = 1\n" + MARKS + SETS, PARSED)
