"""Programs that may be for TensorRT 8 or for 10 stop only where that changes their answer."""

import importlib.util
import sys

import pytest

from tests.shim.running import engines
from tests.support import models
from trtcompat.errors import SetupError
from trtcompat.shim import uninstall
from trtcompat.written_for import decide

pytestmark = [pytest.mark.simulated, pytest.mark.versions("10.16", "11.4")]

START = """
import numpy as np, pycuda.autoprimaryctx, pycuda.driver as cuda, tensorrt as trt
logger = trt.Logger()
"""
BUILD = """
builder = trt.Builder(logger)
network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
parser = trt.OnnxParser(network, logger)
parser.parse(open("model.onnx", "rb").read())
ran = plan = builder.build_serialized_network(network, builder.create_builder_config())
"""
BY_HAND = """
builder = trt.Builder(logger)
network = builder.create_network()
x = network.add_input("x", trt.float32, (2,))
network.mark_output(network.add_activation(x, trt.ActivationType.RELU).get_output(0))
builder.build_serialized_network(network, builder.create_builder_config())
"""
LOAD = """
engine = trt.Runtime(logger).deserialize_cuda_engine(open("model.engine", "rb").read())
context, memory = engine.create_execution_context(), [cuda.to_device(bytes(64)) for _ in range(4)]
"""
LIST = "names = [engine.get_tensor_name(i) for i in range(engine.num_io_tensors)]\n"
BIND = "for key, block in zip(names, memory): context.set_tensor_address(key, int(block))\n"
RUN = BIND + "ran = context.execute_async_v3(0)\n"
TYPES = "types = [engine.get_tensor_dtype(key) for key in names]\n"
BLIND = "ran = context.execute_v2([int(block) for block in memory])\n"
SUBTRACT, LOOKUP = models.subtract((2,)), models.lookup()


@pytest.fixture
def run(trt, tmp_path, monkeypatch):
    def run(model, source, is_ours=True):
        (tmp_path / "model.onnx").write_bytes(model)
        plan = engines.built_once(
            engines.built_by_trtcompat if is_ours else engines.ready_made, model
        )
        (tmp_path / "model.engine").write_bytes(plan)
        script = tmp_path / "script.py"
        script.write_text("import trtcompat; trtcompat.install(VERSION)" + START + source)
        spec = importlib.util.spec_from_file_location("script", script)
        module = sys.modules["script"] = importlib.util.module_from_spec(spec)
        module.VERSION = decide(script)
        spec.loader.exec_module(module)
        return module.ran

    monkeypatch.chdir(tmp_path)
    yield run
    sys.modules.pop("script")
    uninstall()


@pytest.mark.parametrize(
    ("model", "source", "cause"),
    [
        (LOOKUP, BUILD, r"not built.*\['ids'\] are int32"),
        (SUBTRACT, BUILD, "not built. TensorRT 8 lists"),
        (LOOKUP, LOAD + LIST + RUN, r"\['ids'\] are int32"),
        (LOOKUP, LOAD + LIST + TYPES + "np.int32\n" + RUN, r"\['ids'\] are int32"),
        (SUBTRACT, LOAD + LIST + RUN, "takes them by position"),
        (SUBTRACT, LOAD + BLIND, "takes them by position"),
        (LOOKUP, BY_HAND, "implicit batch"),
    ],
    ids=["built widths", "built order", "widths", "types ignored", "listed", "blind", "batch"],
)
def test_it_stops_where_the_version_matters(run, model, source, cause):
    with pytest.raises(SetupError, match=f"{cause}.*--written-for"):
        run(model, source)


def test_it_stops_on_a_blind_list_for_a_plan_of_unknown_order(run):
    with pytest.raises(SetupError, match=r"by position.*--written-for"):
        run(SUBTRACT, LOAD + BLIND, is_ours=False)


@pytest.mark.parametrize(
    ("model", "source"),
    [
        (models.relu((1, 3)), BUILD),
        (models.relu((1, 3)), LOAD + LIST + RUN),
        (LOOKUP, LOAD + LIST + TYPES + RUN),
        (LOOKUP, BUILD + LOAD + LIST + TYPES + RUN),
        (SUBTRACT, LOAD + "names = ['a', 'b', 'difference', 'positive']\n" + RUN),
        (SUBTRACT, LOAD + LIST + RUN + "out = {name: m for name, m in zip(names, memory)}"),
    ],
    ids=["built", "floats", "asks types", "builds too", "named", "keyed by name"],
)
def test_it_asks_nothing_where_it_does_not(run, model, source):
    assert run(model, source)


@pytest.mark.parametrize(
    ("pin", "spelt", "call"),
    [("10.3", "int32", RUN), ("8.6", "int64", RUN), ("8.6", "int64", BLIND)],
    ids=["raised", "stale", "stale, by index"],
)
def test_a_pin_that_the_scripts_buffers_belie_stops_it(run, tmp_path, pin, spelt, call):
    (tmp_path / "requirements.txt").write_text(f"tensorrt=={pin}")
    source = f"{LOAD}{LIST}np.{spelt}\n"
    with pytest.raises(SetupError, match=f"names only {spelt}.*--written-for"):
        run(LOOKUP, source + call)
    assert run(LOOKUP, source + TYPES + call)


@pytest.mark.parametrize(
    ("setting", "call"),
    [("written-for = 8", RUN), ("", "ran = context.execute_async_v2(list(map(int, memory)), 0)")],
    ids=["by the user", "by the call"],
)
def test_a_version_that_is_certain_gets_a_warning(run, tmp_path, said, setting, call):
    (tmp_path / "pyproject.toml").write_text(f"[tool.trtcompat]\n{setting}")
    assert run(LOOKUP, f"{LOAD}{LIST}np.int64\n{call}")
    assert "gets ['ids'] as int32, but it names only int64" in said()
