"""The shim on NVIDIA's real bindings. A process can hold only one, so each gets its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.real_bindings import dump_surface, wheels
from trtcompat.testing import surfaces

FOLDER = os.environ.get("TRTCOMPAT_BINDINGS_WHEELS")

pytestmark = pytest.mark.skipif(
    not FOLDER, reason="TRTCOMPAT_BINDINGS_WHEELS names no folder of wheels"
)
each_full_tensorrt = pytest.mark.parametrize("version", ["8.6", "10.0", "10.16", "11.4"])


@pytest.fixture
def unpacked(version, tmp_path):
    return wheels.unpack(wheels.find(FOLDER, version), tmp_path)


@each_full_tensorrt
def test_the_recorded_surface_is_the_real_one(version, unpacked):
    assert json.loads(dump_surface.dump(*unpacked)) == surfaces.load(version)._asdict()


@each_full_tensorrt
def test_the_shim_on_real_bindings(unpacked, request):
    _, environment = unpacked
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("on_bindings.py")]
    subprocess.run(command, env=environment, cwd=request.config.rootpath, check=True)


@pytest.mark.parametrize("version", ["lean"])
@pytest.mark.parametrize("era", [4, 8])
def test_import_tensorrt_gives_the_lean_runtime(unpacked, era):
    _, environment = unpacked
    code = (
        f"import sys, trtcompat; sys.modules['tensorrt_rtx'] = None; trtcompat.install({era});"
        "import tensorrt as trt;"
        "print(hasattr(trt.ICudaEngine, 'num_bindings'), hasattr(trt, 'Builder'))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert done.stderr == "trtcompat: `import tensorrt` gives tensorrt_lean 11.4.0.106.\n"
    assert done.stdout == "True False\n"
