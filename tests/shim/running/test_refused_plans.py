"""The cause of a refusal comes from TensorRT's own words, whatever logger the script gave it."""

import subprocess
import sys

import pytest

from tests.shim.running import engines
from tests.support import models
from tests.support.stack import ROOT
from trtcompat.backends.library import find_tensorrt

pytestmark = pytest.mark.versions("8.5", "10.16", "11.4")

LOADER = """
import sys, trtcompat
trtcompat.install(written_for=7)
import tensorrt as trt

logger = trt.Logger(trt.Logger.INTERNAL_ERROR)
if sys.argv[2] == "missing":
    trt.init_libnvinfer_plugins(logger, "")
    registry = trt.get_plugin_registry()
    registry.deregister_creator(registry.get_plugin_creator("EfficientNMS_TRT", "1"))
with open(sys.argv[1], "rb") as plan:
    print(trt.Runtime(logger).deserialize_cuda_engine(plan.read()) is not None)
"""


@pytest.fixture
def plan(trt):
    return engines.ready_made(models.relu((1, 3)))


def test_the_scripts_logger_hears_of_each_refusal_once(plan, written_for, said):
    trt, heard = written_for(7), []

    class Logger(trt.ILogger):
        def log(self, severity, message):
            heard.extend([message] if "Serialization assertion" in message else [])

    runtime = trt.Runtime(Logger())
    for attempt in (1, 2):
        assert runtime.deserialize_cuda_engine(plan[:-8]) is None
        assert len(heard) == attempt
    explanation = said()
    assert explanation.count("The plan is cut off or damaged") == 1
    assert "Serialization assertion" in explanation
    assert runtime.deserialize_cuda_engine(plan).num_bindings == 2


def test_the_scripts_own_recorder_stays(plan, written_for):
    trt, heard = written_for(7), []

    class Recorder(trt.IErrorRecorder):
        def report_error(self, code, description):
            heard.extend([code.name] if "Serialization assertion" in description else [])
            return False

    runtime = trt.Runtime(trt.Logger())
    runtime.error_recorder = recorder = Recorder()
    assert runtime.deserialize_cuda_engine(plan[:-8]) is None
    assert heard == ["UNSPECIFIED_ERROR"]
    assert runtime.error_recorder is recorder


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("error", "cure"),
    [
        ("Cannot deserialize engine with host code", "engine_host_code_allowed = True"),
        ("IPluginCreator not found in Plugin Registry", "load it with ctypes.CDLL"),
        ("OutOfMemory (Requested size was 64 bytes.)", "no room for the plan"),
    ],
)
def test_the_cure_is_one_that_a_script_can_follow(
    plan, written_for, said, monkeypatch, error, cure
):
    from trtcompat.testing.trt import runtime as simulated

    def refuse(data, world):
        raise simulated.BadPlanError(error)

    monkeypatch.setattr(simulated, "deserialize", refuse)
    assert engines.load(written_for(7), plan) is None
    assert cure in said()


@pytest.mark.gpu
def test_a_stock_plugin_is_registered_and_a_missing_one_is_explained(trt, tmp_path):
    library = find_tensorrt()
    if library.can.compiles_at_run_time:
        pytest.skip("TensorRT-RTX has no stock plugins")
    trt.init_libnvinfer_plugins(library.log.logger, "")
    path = tmp_path / "nms.engine"
    path.write_bytes(engines.ready_made(models.efficient_nms()))
    for plugin, loads, cause in [
        ("stock", True, "second try"),
        ("missing", False, "a plugin that"),
    ]:
        command = [sys.executable, "-c", LOADER, path, plugin]
        process = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
        assert (process.stdout, process.returncode) == (f"{loads}\n", 0), process.stderr
        assert cause in process.stderr
