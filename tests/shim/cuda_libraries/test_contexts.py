"""An engine beside a second CUDA context. A push of the primary one plays torch."""

import contextlib
import importlib

import numpy as np
import pytest

from tests.shim.running import engines

pytestmark = pytest.mark.versions("11.4")


@pytest.fixture
def cuda(trt8):
    driver = importlib.import_module("pycuda.driver")
    driver.init()
    return driver


@pytest.fixture
def contexts(cuda):
    own = cuda.Device(0).make_context()
    own.pop()
    return {"own": own, "primary": cuda.Device(0).retain_primary_context()}


@contextlib.contextmanager
def under(context):
    context.push()
    try:
        yield
    finally:
        context.pop()


@pytest.mark.simulated
def test_autoinit_and_torch_share_one_context(cuda):
    autoinit = importlib.import_module("pycuda.autoinit")
    assert autoinit.context == autoinit.device.retain_primary_context()


@pytest.mark.parametrize(
    ("loaded", "run", "stream", "words"),
    [
        ("own", "primary", "primary", ["under context 0x", "run under the primary context of GPU"]),
        ("primary", "own", "own", ["loaded under the primary context", "run under context 0x"]),
        ("own", "own", "primary", ["its stream belongs to the primary context"]),
        ("own", "own", "own", []),
    ],
)
def test_a_failure_names_both_contexts(
    relu_plan, trt8, cuda, contexts, said, loaded, run, stream, words
):
    with under(contexts[loaded]):
        execution = engines.load(trt8, relu_plan.read_bytes()).create_execution_context()
        buffers = [cuda.to_device(np.float32([-1, 2, 3])) for _ in range(2)]
    with under(contexts[stream]):
        queue = cuda.Stream()
    with under(contexts[run]):
        ran = execution.execute_async_v2(list(map(int, buffers)), queue.handle)
        queue.synchronize()
        text, result = said(), cuda.from_device(buffers[1], 3, np.float32).tolist()
    with under(contexts[loaded]):
        del execution
    if ran:  # some real kernels do not mind
        assert (result, "trtcompat:" in text) == ([0, 2, 3], False)
    else:
        assert words
        assert all(word in text for word in [*words, "retain_primary_context"])
