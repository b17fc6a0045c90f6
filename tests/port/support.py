"""Check, port and run snippets of old code."""

import contextlib
import tempfile
import textwrap
from pathlib import Path

import pytest

import trtcompat
from tests.support import models
from trtcompat.port import batch
from trtcompat.port.discovery import Job
from trtcompat.port.processing import Mode
from trtcompat.port.settings import Settings
from trtcompat.testing import simulate

NEW_VERSIONS = {10: "10.16", 11: "11.4"}

IMPORTS = """\
import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
import tensorrt as trt

logger = trt.Logger()
"""

#: An engine for y = x @ w with one profile, from (1, 3) to (4, 3), and a context.
LOADED = (
    IMPORTS
    + """\
engine = trt.Runtime(logger).deserialize_cuda_engine(make_plan())
context = engine.create_execution_context()
"""
)

#: The same, with what it takes to run a batch of two.
READY = (
    LOADED
    + """\
context.set_input_shape("x", (2, 3))
stream = cuda.Stream()
x, y = cuda.to_device(np.arange(6, dtype="f4")), cuda.to_device(np.zeros(4, "f4"))
bindings = [int(x), int(y)]


def answer():
    stream.synchronize()
    return cuda.from_device(y, (4,), "f4").tolist()
"""
)
ANSWER = [2, -1, 8, -1]

#: A builder, and a network for y = x @ w with a batch of two.
PARSED = (
    IMPORTS
    + """\
builder = trt.Builder(logger)
network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
parser = trt.OnnxParser(network, logger)
assert parser.parse(MODEL)
"""
)


def snippet(code, prelude=""):
    return prelude + textwrap.dedent(code).lstrip("\n")


def processed(data, mode, name="script.py", **settings):
    """Return the result for a file with these bytes, and its bytes afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(data)
        (result,) = batch.run([Job(str(path), Settings(**{"target": 10, **settings}), True)], mode)
        return result, path.read_bytes()


def check(code, prelude="", **settings):
    result, _ = processed(snippet(code, prelude).encode(), Mode.CHECK, **settings)
    assert not result.problem
    return result.diagnostics


def reports(code, prelude="", **settings):
    """The name and the remedy of each finding."""
    return [(found.name, found.remedy.value) for found in check(code, prelude, **settings)]


def port_bytes(data, name="script.py", **settings):
    """Port a file, and see that a second run leaves it alone."""
    result, once = processed(data, Mode.WRITE, name, **settings)
    assert not result.problem
    assert processed(once, Mode.WRITE, name, **settings)[1] == once
    return once


def port(code, prelude="", **settings):
    return port_bytes(snippet(code, prelude).encode(), **settings).decode()


def notes(code, prelude="", **settings):
    result, _ = processed(snippet(code, prelude).encode(), Mode.WRITE, **settings)
    return [note.message for note in result.notes]


def assert_left_alone(code, prelude="", **settings):
    assert reports(code, prelude, **settings) == []
    assert port(code, prelude, **settings) == snippet(code, prelude)


def make_plan(model=None, profiles=(((1, 3), (2, 3), (4, 3)),)):
    import tensorrt as trt

    builder = trt.Builder(trt.Logger())
    network = builder.create_network(1)
    parser = trt.OnnxParser(network, builder.logger)
    assert parser.parse(model or models.linear())
    config = builder.create_builder_config()
    for shapes in profiles:
        profile = builder.create_optimization_profile()
        profile.set_shape("x", *shapes)
        config.add_optimization_profile(profile)
    return builder.build_serialized_network(network, config)


def execute(code):
    """Run code on whichever TensorRT is there, and return its `result`."""
    namespace = {"make_plan": make_plan, "MODEL": models.linear(2), "models": models}
    try:
        exec(compile(code, __file__, "exec"), namespace)
        return namespace["result"]
    finally:
        namespace.clear()


def run_on(version, code, written_for=None, **simulation):
    with simulate(version, **simulation), contextlib.ExitStack() as stack:
        stack.callback(trtcompat.uninstall)
        if written_for:
            trtcompat.install(written_for=written_for)
        return execute(code)


def same_results(code, prelude="", *, old="8.5", written_for=None, shim=False, **settings):
    """Run code on the old version and its port on the new one, and return their one result."""
    code = snippet(code, prelude)
    new = NEW_VERSIONS[settings.get("target", 10)]
    ported = port(code, **settings)
    assert ("trtcompat.install" in ported) == shim
    expected = run_on(old, code, written_for)
    assert run_on(new, ported) == expected
    with pytest.raises((AttributeError, TypeError, AssertionError, ImportError, IndexError)):
        assert run_on(new, code) == expected
    return expected
