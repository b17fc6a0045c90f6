import pytest

from tests.port.projects import BUILDER, RUNNER, command
from tests.port.support import LOADED, PARSED, port, reports, run_on
from tests.support import models

MAIN = """
    import numpy as np
    from build import build
    from runner import infer

    engine = build()
    result = infer(engine, np.ones((2, 3), np.float32)), engine.device_memory_size >= 0
"""
HALF = BUILDER.replace("config.max_", "config.set_flag(trt.BuilderFlag.FP16); config.max_")
#: TensorRT 8.5's own `nptype` fails on NumPy 1.24 to 1.26.
FLOATS = RUNNER.replace("trt.nptype(engine.get_binding_dtype(i))", "'f4'")


@pytest.mark.slow
@pytest.mark.parametrize(("oldest", "needs_shim"), [("8.4", True), ("8.5", False), ("10.0", False)])
def test_port_runs_on_everything_from_the_oldest_on(project, oldest, needs_shim):
    files = {"build.py": HALF, "runner.py": FLOATS, "main.py": MAIN, "model.onnx": models.linear(2)}
    made = project({**files, "pyproject.toml": f"[tool.trtcompat]\noldest = '{oldest}'"})
    expected = made.keeps_result(".", new="11.4")
    assert bool(made.count("trtcompat.install")) == needs_shim
    assert made.run(oldest) == made.run("10.16") == expected


@pytest.mark.parametrize("flags", ["", "0", "1"])
def test_network_stays_explicit_batch(flags):
    code = PARSED.replace("1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)", flags)
    ported = port(
        "result = network.has_implicit_batch_dimension", code, oldest=(8, 6), written_for="10"
    )
    assert run_on("8.6", ported) is run_on("10.16", ported) is False


def test_newer_name_is_reported_unless_guarded():
    assert reports("engine.get_tensor_name(0)", LOADED, oldest=(8, 4)) == [("too-new", "person")]
    guarded = "if hasattr(engine, 'get_tensor_name'):\n    engine.get_tensor_name(0)"
    assert reports(guarded, LOADED, oldest=(8, 4)) == []


@pytest.mark.parametrize("options", ["--oldest 11 --target 10", "--oldest x", "--written-for 99"])
def test_bad_version_is_explained(project, options, capsys):
    project({"a.py": ""})
    assert command(f"check {options} .")[0] == 2
    assert "version" in capsys.readouterr().err
