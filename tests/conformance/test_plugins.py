"""Stock and custom plugins, each loaded by a fresh process."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import trtcompat
from tests.support import models
from tests.support.models import T
from trtcompat.backends.library import find_tensorrt

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def custom(tmp_path_factory):
    """The plugin library, and a plan that needs it."""
    headers = os.environ.get("TENSORRT_INCLUDE")
    if not (headers and shutil.which("nvcc")):
        pytest.skip("needs nvcc, and TensorRT's headers in $TENSORRT_INCLUDE")
    if find_tensorrt().can.compiles_at_run_time:
        pytest.skip("the test's plugin is an IPluginV2, which TensorRT-RTX does not take")
    mapped = Path("/proc/self/maps").read_text().split()
    nvinfer = Path(next(path for path in mapped if "/libnvinfer.so" in path))
    folder = tmp_path_factory.mktemp("plugin")
    library, plan = folder / "libcopy.so", folder / "copy.engine"
    source = Path(__file__).with_name("copy_plugin.cpp")
    flags = ["-shared", "-w", "-Xcompiler=-fPIC", f"-I{headers}", f"-L{nvinfer.parent}"]
    subprocess.run(["nvcc", *flags, source, f"-l:{nvinfer.name}", "-o", library], check=True)
    nodes = [models.node("Copy", ["x"], ["y"])]
    model = models.onnx_model(nodes, [("x", T.FLOAT, [1, 3])], [("y", T.FLOAT, [1, 3])])
    with trtcompat.build(model, plugins=[library]) as engine:
        engine.save(plan)
    return library, plan


def test_a_custom_plugin_is_missed_and_then_loaded(stack, custom):
    script = """
        import sys
        try:
            trtcompat.load(sys.argv[2], **OPTIONS)
        except trtcompat.PlanError as error:
            print("needs a plugin" in str(error), "plugins=[...]" in str(error))
        engine = trtcompat.load(sys.argv[2], plugins=[sys.argv[1]], **OPTIONS)
        print([engine.run({"x": [[n, 0, 0]]})["y"][0, 0].item() for n in range(4)])
    """
    process = stack.python(script, *custom)
    assert process.stdout == "True True\n[0.0, 1.0, 2.0, 3.0]\n", process.stderr


def test_a_stock_plugin_needs_no_set_up(stack, tmp_path):
    if stack.library.can.compiles_at_run_time:
        pytest.skip("TensorRT-RTX has no stock plugins")
    (tmp_path / "nms.engine").write_bytes(stack.plan(models.efficient_nms()))
    script = """
        import sys
        engine = trtcompat.load(sys.argv[1], **OPTIONS)
        boxes = [[[0, 0, 9, 9], [0, 0, 9, 8], [20, 20, 30, 30]]]
        for last in (0.1, 0.5, 0.1, 0.5):
            outputs = engine.run({"boxes": boxes, "scores": [[[0.9], [0.8], [last]]]})
            print(outputs["count"].item(), end="")
    """
    process = stack.python(script, tmp_path / "nms.engine")
    assert process.stdout == "1212", process.stderr
