"""Output order and int32: nothing is said, the old behaviour is kept, or a marker is left."""

import subprocess
import sys
from pathlib import Path

import pytest
from onnx import TensorProto, helper

from tests.port.projects import BUILDER, RUNNER, command
from tests.support import models

MARKER = "TODO(trtcompat)"
REORDERED = models.onnx_model(
    [helper.make_node("Neg", ["x"], ["a"]), helper.make_node("Relu", ["a"], ["b"])],
    [("x", TensorProto.FLOAT, (2,))],
    [("b", TensorProto.FLOAT, (2,)), ("a", TensorProto.FLOAT, (2,))],
)
CHANGED = {
    "order": (REORDERED, "np.float32", [[-7, -1], [0, 0]]),
    "int32": (models.cast(TensorProto.INT64, TensorProto.FLOAT, (2,)), "np.int32", [[7, 1]]),
}
MAIN = (
    "import numpy as np\nimport runner\n{}\nresult = runner.infer(engine, np.array([7, 1], {}))\n"
)
BUILDS = "import build\nengine = build.build()"
LOADS = """import tensorrt as trt
from tests.port.support import make_plan
from pathlib import Path
plan = make_plan(Path("model.onnx").read_bytes(), ())
engine = trt.Runtime(trt.Logger()).deserialize_cuda_engine(plan)"""


def files_for(model, dtype, source=BUILDS):
    builder = {"build.py": BUILDER} if source is BUILDS else {}
    return {
        **builder,
        "runner.py": RUNNER,
        "model.onnx": model,
        "main.py": MAIN.format(source, dtype),
    }


@pytest.mark.parametrize("source", [BUILDS, LOADS], ids=["builds", "loads"])
def test_nothing_is_said_where_nothing_changes(project, source):
    made = project(
        files_for(models.cast(TensorProto.INT32, TensorProto.FLOAT, (2,)), "np.int32", source)
    )
    assert made.keeps_result() == [[7, 1]]
    assert made.count("trtcompat.") == made.count("old_order") == 0


@pytest.mark.parametrize(("target", "new"), [(10, "10.16"), (11, "11.4")])
@pytest.mark.parametrize("change", CHANGED)
def test_build_keeps_the_old_behaviour(project, change, target, new):
    model, dtype, expected = CHANGED[change]
    made = project(files_for(model, dtype))
    assert made.keeps_result(f"--target {target} .", new=new) == expected
    assert made.count("trtcompat.install") == 0


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGED)
def test_shim_keeps_it_for_a_plan_built_elsewhere(project, change):
    model, dtype, expected = CHANGED[change]
    assert project(files_for(model, dtype, LOADS)).keeps_result() == expected


@pytest.mark.parametrize("model", [None, b"version https://git-lfs.github.com/spec/v1"])
@pytest.mark.parametrize("pin", [{}, {"requirements.txt": "tensorrt==8.6.1"}])
def test_marker_is_reported_until_it_is_removed(project, model, pin):
    made = project({**files_for(model or b"", "np.int32", LOADS), **pin})
    if model is None:
        Path("model.onnx").unlink()
    assert made.port() == 1
    assert made.findings() == [("runner.py", "TRT203", "review"), ("runner.py", "TRT204", "review")]
    assert made["runner.py"].count(MARKER) == 2
    made.remove_markers()
    assert made.port() == made.count(MARKER) == 0


@pytest.mark.parametrize(
    "feed",
    [
        "model.predict(np.array([7, 1], np.int32))",
        "runner.infer(engine, data.ids())",
        "runner.infer(engine, np.array([7, 1], data.ID_TYPE))",
    ],
)
def test_int32_from_another_file_is_marked_where_the_engine_runs(project, feed):
    files = {
        "model.py": "import runner\ndef predict(x): return runner.infer(engine, x)",
        "data.py": "import numpy as np\nID_TYPE = np.int32\ndef ids(): return np.ones(2, np.int32)",
        "main.py": f"import numpy as np, build, data, model, runner\n{feed}",
    }
    made = project({"build.py": BUILDER, "runner.py": RUNNER, **files})
    assert made.port() == 1
    assert made.findings() == [("runner.py", "TRT204", "review")]


@pytest.mark.parametrize(("target", "new"), [(10, "10.16"), (11, "11.4")])
def test_int64_input_with_a_dynamic_shape(project, target, new):
    files = files_for(models.cast(TensorProto.INT64, TensorProto.FLOAT, ("n",)), "np.int32")
    profile = "p = builder.create_optimization_profile(); p.set_shape('x', [2], [2], [2])"
    files["build.py"] = BUILDER.replace(
        "config.max_", f"{profile}; config.add_optimization_profile(p); config.max_"
    )
    files["runner.py"] = RUNNER.replace("engine.get_binding_shape", "context.get_binding_shape")
    files["runner.py"] = files["runner.py"].replace(
        "hosts = [", "context.set_binding_shape(0, [2]); hosts = ["
    )
    made = project(files)
    assert made.keeps_result(f"--target {target} .", new=new) == [[7, 1]]
    assert bool(made.count("trtcompat.install")) == (target == 11)


def test_own_build_keeps_the_order_of_a_model_that_is_out_of_sight(project):
    made = project(files_for(REORDERED, "np.float32"))
    Path("model.onnx").rename("hidden")
    assert made.port("--target 10 .") == 0
    Path("hidden").rename("model.onnx")
    assert made.run("10.16") == CHANGED["order"][2]


@pytest.mark.parametrize(("marks", "is_kept"), [("first, second", False), ("second, first", True)])
def test_outputs_marked_by_hand(project, marks, is_kept):
    one, other = marks.split(", ")
    main = f"""
        import tensorrt as trt
        builder = trt.Builder(trt.Logger())
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
        x = network.add_input("x", trt.float32, (2,))
        first = network.add_unary(x, trt.UnaryOperation.NEG)
        second = network.add_unary(x, trt.UnaryOperation.ABS)
        first.get_output(0).name, second.get_output(0).name = "first", "second"
        network.mark_output({one}.get_output(0))
        network.mark_output({other}.get_output(0))
        result = builder.build_engine(network, builder.create_builder_config()).get_binding_name(1)
    """
    made = project({"main.py": main})
    assert made.keeps_result() == "first"
    assert ("_in_old_order" in made["main.py"]) == is_kept


def test_version_that_matters_is_asked_for(project):
    builder = BUILDER.replace("build_engine", "build_serialized_network")
    made = project(
        {
            "build.py": builder.replace(
                "config.max_", "config.set_flag(trt.BuilderFlag.FP16); max_"
            ),
            "model.onnx": REORDERED,
        }
    )
    before = made.code
    status, out = command("port .")
    assert (status, made.code) == (1, before)
    assert "1 file can be ported once you give the version" in out
    assert "[*]" not in out
    assert made.port("--written-for 8 .") == 0
    assert "old_output_order=True" in made["build.py"]


@pytest.mark.parametrize(
    ("place", "other", "status"),
    [
        ("weights/net.onnx", "", 0),
        ("tests/net.onnx", "", 1),
        ("net.onnx", "session = load('net.onnx')", 1),
    ],
)
def test_model_that_the_code_does_not_name(project, place, other, status):
    model, dtype, expected = CHANGED["int32"]
    files = {**files_for(model, dtype), "other.py": other, ".gitignore": "weights/"}
    files["build.py"] = BUILDER.replace('"model.onnx"', f'"{place[:-5]}" + ".onnx"')
    files[place] = files.pop("model.onnx")
    made = project(files)
    assert made.port("--target 10 .") == status
    assert status or made.run("10.16") == expected


def test_named_model_is_found_in_another_folder(project):
    files = files_for(REORDERED, "np.int32")
    files["weights/model.onnx"] = files.pop("model.onnx")
    assert project(files).port() == 0


@pytest.mark.slow
def test_projects_own_onnx_module_is_not_run(project):
    project({**files_for(REORDERED, "np.int32"), "onnx.py": "raise SystemExit('ran')"})
    port = [sys.executable, "-m", "trtcompat", "port", "."]
    assert subprocess.run(port, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("place", ["inputs[0].host", "inputs[0]['host']"])
def test_int32_in_a_buffers_place_is_marked(project, place):
    main = f"import build, runner\n{place} = tokens.int().numpy()\nrunner.infer(engine, x)"
    made = project({"build.py": BUILDER, "runner.py": RUNNER, "main.py": main})
    assert made.port() == 1
    assert made.findings() == [("runner.py", "TRT204", "review")]


@pytest.mark.parametrize(
    ("line", "model"),
    [
        ("context.set_tensor_address('x', ids.int().data_ptr())", {}),
        ("boxes, scores = outputs", {}),
        ("pass", {"model.onnx": CHANGED["int32"][0]}),
    ],
)
def test_code_by_name_may_be_for_8_too(project, line, model):
    main = f"import tensorrt\n{line}\ncontext.execute_async_v3(0)\n"
    project({"main.py": main, **model})
    status, out = command("port .")
    assert (status, "--written-for" in out) == (1, True)
    assert command("port --written-for 10 .")[0] == 0


def test_marker_goes_to_the_function_that_runs_the_engine(project):
    main = """
        def loss(outputs):
            a, b = outputs
        def infer(context, outputs):
            context.execute_async_v2(bindings, 0)
            return outputs[1]
    """
    made = project({"main.py": main})
    assert made.port() == 1
    assert made["main.py"].index(MARKER) > made["main.py"].index("def infer")


@pytest.mark.parametrize("user", ["README.md", "tools/build.sh", "tools/export.py"])
@pytest.mark.parametrize("change", CHANGED)
def test_own_build_is_not_counted_on_beside_trtexec(project, change, user):
    model, dtype, expected = CHANGED[change]
    files = {**files_for(model, dtype, f"import build\n{LOADS}"), "build.py": BUILDER}
    made = project({**files, user: "'trtexec --onnx=model.onnx --saveEngine=model.plan'"})
    assert made.keeps_result() == expected


def test_unknown_model_is_marked_beside_trtexec(project):
    made = project({**files_for(b"", "np.float32"), "build.sh": "trtexec --saveEngine=x"})
    assert made.port() == 1
    assert made.findings() == [("runner.py", "TRT203", "review")]
