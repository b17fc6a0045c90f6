"""The recipe in docs/architecture.md, followed for a made-up TensorRT 12."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import trtcompat
from tests.support import models
from trtcompat.catalog.releases import NEWEST

pytestmark = pytest.mark.simulated

NEXT = NEWEST + 1
ROWS = {
    "MAJORS = {": f'{NEXT}: Major("{NEXT}.0.0", "{NEXT}.0.0"),',
    "RELEASES = {": f'"{NEXT}.0": Release("tensorrt=={NEXT}.0.0", "3.14", ("cuda13",)),',
}
ENTRY = f"""\
from trtcompat.catalog.model import Group, by_feature

_engine = Group("ICudaEngine", ({NEWEST}, 99))
CHANGES = by_feature(renames=_engine.renamed(get_tensor_dtype="tensor_type"))
"""
SCRIPT = """\
import tensorrt as trt

logger = trt.Logger()
builder = trt.Builder(logger)
network = builder.create_network(0)
trt.OnnxParser(network, logger).parse_from_file("model.onnx")
plan = builder.build_serialized_network(network, builder.create_builder_config())
engine = trt.Runtime(logger).deserialize_cuda_engine(plan)
print(engine.get_tensor_dtype("y"))
"""


@pytest.fixture
def command(tmp_path):
    """Runs a copy of trtcompat that has only the two rows and the entry more."""
    package, project = tmp_path / "lib" / "trtcompat", tmp_path / "project"
    shutil.copytree(Path(trtcompat.__file__).parent, package)
    table = package / "catalog" / "releases.py"
    text = table.read_text("utf-8")
    for start, row in ROWS.items():
        end = text.index("\n}", text.index(start))
        text = f"{text[:end]}\n    {row}{text[end:]}"
    table.write_text(text, "utf-8")
    (package / "catalog" / f"gone_in_{NEXT}.py").write_text(ENTRY)
    project.mkdir()
    (project / "model.onnx").write_bytes(models.relu((1, 3)))
    (project / "main.py").write_text(SCRIPT)
    (project / "requirements.txt").write_text(f"tensorrt=={NEWEST}.*\n")

    def run(*words):
        done = subprocess.run(
            [sys.executable, "-m", "trtcompat", *words],
            cwd=project,
            env={**os.environ, "PYTHONPATH": str(package.parent)},
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.mark.slow
def test_run_check_and_port_follow_the_table_and_the_catalog(command):
    def ran(*options):
        status, said = command("run", "--simulate", f"{NEXT}.0", *options, "main.py")
        return status == 0 and "DataType.FLOAT" in said

    assert not ran("--no-shim")
    assert ran()
    assert ran("--written-for", "8")
    status, said = command("check", ".")
    assert status == 1
    assert f"`ICudaEngine.get_tensor_dtype` was removed in TensorRT {NEXT}" in said
    command("port", ".")
    assert ran("--no-shim")
    assert command("check", ".")[0] == 0
