import pytest

from tests.port.support import PARSED, port, reports, run_on, snippet

LAYER = PARSED + "layer = network.add_resize(network.get_input(0))\n"
LINEAR = "layer.resize_mode = trt.ResizeMode.LINEAR\n"
CHOOSES = "layer.coordinate_transformation = trt.ResizeCoordinateTransformation.{}\n"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (LINEAR, "HALF_PIXEL"),
        (LINEAR.replace("LINEAR", "NEAREST"), "ASYMMETRIC"),
        (LINEAR + "layer.align_corners = False\n", "HALF_PIXEL"),
        (LINEAR + "layer.align_corners = True\n", "ALIGN_CORNERS"),
        (LINEAR + "layer.align_corners = MODEL is None\n", "HALF_PIXEL"),
        (LINEAR + CHOOSES.format("ASYMMETRIC"), "ASYMMETRIC"),
        (LINEAR + "layer.nearest_rounding = trt.ResizeRoundMode.CEIL\n", "ASYMMETRIC"),
        (CHOOSES.format("ALIGN_CORNERS") + LINEAR, "ALIGN_CORNERS"),
        (LINEAR + "if not MODEL:\n    " + CHOOSES.format("ALIGN_CORNERS"), "HALF_PIXEL"),
        ("for mode in [trt.ResizeMode.LINEAR]:\n    layer.resize_mode = mode\n", "HALF_PIXEL"),
        ("for mode in [trt.ResizeMode.NEAREST]:\n    layer.resize_mode = mode\n", "ASYMMETRIC"),
    ],
)
def test_coordinates_are_those_that_tensorrt_8_used(code, expected):
    ported = port(snippet(code) + "result = layer.coordinate_transformation.name\n", LAYER)
    assert "install" not in ported
    assert run_on("10.16", ported) == expected


def test_earlier_choice_on_one_path_is_left_to_the_shim():
    code = "if wanted:\n    " + CHOOSES.format("ALIGN_CORNERS") + LINEAR
    assert ("linear-resize", "shim") in reports(code, LAYER)


def test_code_for_10_is_left_alone():
    code = "layer.resize_mode = trt.InterpolationMode.LINEAR\n"
    assert reports(code, LAYER, written_for="10") == []
    assert reports(code, LAYER) == [("linear-resize", "review")]
