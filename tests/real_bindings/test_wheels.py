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

pytestmark = [
    pytest.mark.skipif(not FOLDER, reason="TRTCOMPAT_BINDINGS_WHEELS names no folder of wheels"),
    pytest.mark.parametrize("version", wheels.REQUIREMENTS),
]


@pytest.fixture
def unpacked(version, tmp_path):
    return wheels.unpack(wheels.find(FOLDER, version), tmp_path)


def test_the_recorded_surface_is_the_real_one(version, unpacked):
    assert json.loads(dump_surface.dump(*unpacked)) == surfaces.load(version)._asdict()


def test_the_shim_on_real_bindings(unpacked, request):
    _, environment = unpacked
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("on_bindings.py")]
    subprocess.run(command, env=environment, cwd=request.config.rootpath, check=True)
