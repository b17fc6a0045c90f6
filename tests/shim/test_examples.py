import runpy
from pathlib import Path

import pytest

from trtcompat.written_for import decide

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.simulated  # on a GPU, `pycuda.autoinit` would leave its context to later tests
@pytest.mark.versions("8.4", "8.6", "10.0", "11.4")
@pytest.mark.parametrize("era", [4, 7, 8, 10])
def test_each_example_runs_on_each_tensorrt(trt, written_for, era, capsys, monkeypatch):
    script = EXAMPLES / f"tensorrt{era}.py"
    assert decide(script).major == era
    monkeypatch.syspath_prepend(EXAMPLES)
    written_for(era)
    runpy.run_path(str(script))
    assert capsys.readouterr().out == "blue 0.91\nred 0.91\n"
