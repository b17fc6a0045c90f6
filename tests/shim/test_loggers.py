"""TensorRT goes on using the first object's logger after that object is gone."""

import gc
import re
import subprocess
import sys
import weakref

import pytest


@pytest.mark.versions("11.4")
@pytest.mark.parametrize("kind", ["Builder", "Runtime"])
def test_the_first_logger_lives_until_the_last_object_is_gone(without_bindings, trt8, kind):
    make, logger = getattr(trt8, kind), trt8.Logger()
    objects, first_logger = [make(logger=logger)], weakref.ref(logger)
    del logger
    for _ in range(3):
        objects = [make(trt8.Logger())]
        gc.collect()
        assert first_logger() is not None
    objects.clear()
    gc.collect()
    assert first_logger() is None


SCRIPT = """
import gc, trtcompat
trtcompat.install(written_for=8)
import tensorrt as trt

class Logger(trt.ILogger):
    def log(self, severity, message):
        print("first logger:", message)

first, second = trt.Builder(Logger()), trt.Builder(trt.Logger())
del first
gc.collect()
assert trt.get_plugin_registry().get_plugin_creator("Missing", "1") is None
"""


@pytest.mark.slow
@pytest.mark.real_builder
def test_a_missing_plugin_is_logged_after_the_first_builder_is_gone():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search("first logger: .*Missing", done.stdout)
