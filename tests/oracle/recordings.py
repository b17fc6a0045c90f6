"""Running a probe in this process, and reading what real TensorRT answered."""

import json
import runpy
import sys
import warnings
from pathlib import Path
from unittest import mock

FOLDER = Path(__file__).parent


def recorded(probe):
    (path,) = FOLDER.glob(f"{probe}.*.json")
    return json.loads(path.read_text())


def answers(probe, scenario, folder):
    """What the importable `tensorrt` answers in one scenario. `folder` is for scratch."""
    out = folder / "answers.json"
    argv = mock.patch.object(sys, "argv", [probe, str(out), scenario])
    with argv, mock.patch.object(sys, "path", [str(FOLDER), *sys.path]), warnings.catch_warnings():
        try:
            runpy.run_path(str(FOLDER / f"{probe}.py"), run_name="__main__")
        finally:
            sys.modules.pop("probing", None)  # it holds this simulation's modules
    return json.loads(out.read_text())[scenario]
