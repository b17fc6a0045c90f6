"""Through the shim, the old API answers as real TensorRT 8.5.3 did."""

import json
import subprocess
import sys

import pytest

from tests.oracle.recordings import FOLDER, answers, recorded


@pytest.mark.simulated
@pytest.mark.versions("10.0", "10.16", "11.4")
@pytest.mark.parametrize("scenario", ["static", "profiles", "shape_tensor", "int64"])
def test_the_simulated_versions_answer_alike(trt8, scenario, tmp_path):
    assert answers("legacy_probe", scenario, tmp_path) == recorded("legacy_probe")[scenario]


@pytest.mark.gpu
@pytest.mark.parametrize("start", ["pass", "sys.modules['pycuda'] = None"], ids=["pycuda", "none"])
def test_real_tensorrt_gives_every_answer(start, tmp_path):
    out = tmp_path / "answers.json"
    code = f"import sys; {start}; from trtcompat.cli.main import main; sys.exit(main())"
    subprocess.run([sys.executable, "-c", code, "run", FOLDER / "legacy_probe.py", out], check=True)
    assert json.loads(out.read_text()) == recorded("legacy_probe")
