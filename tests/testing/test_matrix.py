"""The table of valid combinations, and the summary of a run."""

import pytest

from trtcompat.errors import InputError
from trtcompat.testing import matrix, nox_matrix, summary, surfaces
from trtcompat.testing.matrix import Cell
from trtcompat.testing.summary import Outcome


def names(*arguments):
    return [str(cell) for cell in matrix.cells(*arguments)]


def test_the_simulated_releases_are_those_with_a_surface():
    assert {cell.tensorrt for cell in matrix.cells(matrix.SIMULATED)} == set(surfaces.VERSIONS)


def test_a_real_release_needs_wheels_and_a_simulated_one_does_not():
    choice = ["3.9", "3.12"], ["8.5", "11.4"], ["cuda11", "cuda13"]
    assert names(matrix.REAL_GPU, *choice) == ["py3.9-trt8.5-cuda11", "py3.12-trt11.4-cuda13"]
    assert len(names(matrix.SIMULATED, *choice)) == 4
    assert names(matrix.REAL_MODULE, ["3.11"], ["8.5", "rtx"]) == ["py3.11-rtx"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"versions": ["9"]}, "Choose '8.4'"),
        ({"providers": ["cupy"]}, "Choose 'pycuda'"),
        ({"versions": "8.6"}, "list of strings"),
        ({"pythons": [3.10]}, "list of strings"),
        ({"pythons": ["python3"]}, "such as '3.10'"),
        ({"versions": ["8.4"], "providers": ["cuda13"]}, "8.4: pycuda, cuda11"),
    ],
)
def test_a_bad_choice_is_refused_with_the_good_ones(arguments, cause):
    with pytest.raises(InputError, match=cause):
        nox_matrix(**arguments)


def test_the_summary_has_a_row_for_each_version_and_tier():
    outcomes = {
        Cell(matrix.REAL_GPU, "3.11", "11.4", "cuda13"): Outcome(skip_reason="no GPU"),
        Cell(matrix.SIMULATED, "3.8", "11.4", "pycuda"): Outcome(passed=3, failed=1),
        Cell(matrix.SIMULATED, "3.9", "11.4", "pycuda"): Outcome(passed=2, skipped=2),
        Cell(matrix.REAL_MODULE, "3.11", "8.6", None): Outcome(failure="no test ran"),
    }
    assert summary.as_markdown(outcomes).splitlines() == [
        "| TensorRT | evidence | pycuda | cuda13 | no provider |",
        "| --- | --- | --- | --- | --- |",
        "| 8.6 | real module |  |  | py3.11: FAILED (no test ran) |",
        "| 11.4 | simulated | py3.8: 1 FAILED, 3 passed<br>py3.9: 2 passed, 2 skipped |  |  |",
        "| 11.4 | real GPU |  | py3.11: skipped |  |",
        "",
        "- Skipped (real GPU): no GPU.",
    ]
