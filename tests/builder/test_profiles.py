import ast
import re

import numpy as np
import pytest

import trtcompat
from tests.support.models import expand, linear, nonzero
from trtcompat.builder import build_plan
from trtcompat.errors import InputError


def test_ranges_and_single_shapes(trt):
    profiles = [{"x": ((1, 3), (2, 3), (4, 3))}, {"x": np.array([8, 3])}]
    with trtcompat.build(linear(), profiles=profiles) as engine:
        for rows in (1, 4, 8):
            assert engine.run({"x": np.ones((rows, 3), "f4")})["y"].tolist() == [[2, 0]] * rows
        with pytest.raises(InputError):
            engine.run({"x": np.ones((6, 3), "f4")})


def test_a_shape_tensor_takes_a_range_of_values(trt):
    with trtcompat.build(expand(), profiles={"to": ((1, 2), (2, 3), (4, 5))}) as engine:
        outputs = engine.run({"to": np.array([3, 2]), "x": np.float32([[7]])})
    assert outputs["y"].tolist() == [[7, 7]] * 3


def test_a_static_model_with_a_data_dependent_output_needs_no_profile(library):
    if library.name == "tensorrt_rtx":
        pytest.skip("TensorRT-RTX has no data-dependent shapes")
    with trtcompat.build(nonzero(4)) as engine:
        assert engine.run({"x": np.float32([0, 5, 0, 7])})["indices"].tolist() == [[1, 3]]


@pytest.mark.parametrize("make", [linear, expand])
def test_the_profile_that_the_error_suggests_builds(library, make):
    with pytest.raises(InputError, match="dynamic and there is no profile") as caught:
        build_plan(library, make())
    suggested = ast.literal_eval(re.search(r"profiles=(\[.*\])", str(caught.value))[1])
    assert memoryview(build_plan(library, make(), profiles=suggested)).nbytes > 0


@pytest.mark.versions("11.4")
@pytest.mark.parametrize(
    ("profiles", "message"),
    [
        ([{"input": (1, 3)}], r"names \['input'\], but the model's inputs are \['x'\]"),
        ([{"x": (1, 3)}, {}], "Profile 1 has no range for 'x'"),
        ([{"x": ((1, 3), (8, 3))}], "2 shapes, not three"),
        ([{"x": (1, 4, 8)}], "needs 2 numbers"),
        ([{"x": ((8, 3), (4, 3), (1, 3))}], "min <= opt <= max does not hold at index 0"),
        ([{"x": ((1, 3), (4, 3), (8, 4))}], "fixes axis 1 at 3"),
        ([{"x": (-1, 3)}], "axis 0 needs a real size"),
        ([{"x": (1.5, 3)}], "sequences of integers"),
        ([{"x": "1x3"}], "sequences of integers"),
        ([{"x": 4}], "sequences of integers"),
        ([{"x": (2**63, 3)}], "too large"),
        (((1, 3), (4, 3), (8, 3)), "must be a list of dicts"),
    ],
)
def test_bad_profiles(library, profiles, message):
    with pytest.raises(InputError, match=message):
        build_plan(library, linear(), profiles=profiles)
