"""Closing an engine while a CUDA graph is being captured."""

import contextlib

import pytest

from benchmarks.models import resnet18
from tests.support.captures import THREAD_LOCAL, capture
from trtcompat import ExecutionError
from trtcompat.execution.teardown import destroy_outside_captures, destroy_postponed

pytestmark = [pytest.mark.versions("11.4"), pytest.mark.usefixtures("with_graphs")]


@pytest.fixture
def blocking_stream(stack):
    driver = stack.provider.driver
    if not hasattr(driver.api, "cuStreamCreate"):
        pytest.skip("needs cuda-python to make the stream")
    with stack.provider.context.active():
        stream = driver.check(driver.api.cuStreamCreate(0), "creating a stream")
    yield stream
    driver.api.cuStreamDestroy(stream)


def destructions(stack):
    done = []
    destroy_outside_captures(stack.provider, lambda: done.append("destroyed"))
    return done


def test_with_no_capture_it_is_destroyed_at_once(stack):
    assert destructions(stack) == ["destroyed"]


def test_a_thread_local_capture_delays_nothing_and_stays_whole(stack, streams):
    with capture(stack, streams[0], THREAD_LOCAL) as replay:
        assert destructions(stack) == ["destroyed"]
    assert replay


def test_a_capture_that_cuda_tells_of_stays_whole(stack, blocking_stream):
    with capture(stack, blocking_stream) as replay:
        done = destructions(stack)
        destroy_postponed()
    assert (len(replay), done) == (1, [])
    destroy_postponed()
    destroy_postponed()
    assert done == ["destroyed"]


def test_nothing_is_destroyed_during_a_hidden_capture(stack, streams):
    with contextlib.suppress(ExecutionError), capture(stack, streams[0]):
        first, second = destructions(stack), destructions(stack)
    assert first + second == []
    assert destructions(stack) == first == second == ["destroyed"]


@pytest.mark.slow
def test_it_is_destroyed_while_python_is_exiting(stack):
    script = """
        import sys
        from trtcompat.execution.teardown import destroy_outside_captures

        class Owner:
            provider = trtcompat.cuda.find_provider(OPTIONS["memory"])

            def __del__(self):
                destroy_outside_captures(self.provider, lambda: print(sys.is_finalizing()))

        owner = Owner()
    """
    process = stack.python(script)
    assert (process.returncode, process.stdout) == (0, "True\n"), process.stderr


RESNET_BESIDE_TORCH = """
import gc, os, sys, threading, torch
plan, way = sys.argv[1:]
image, x = torch.zeros(2, 3, 224, 224).numpy(), torch.ones(4, device="cuda")
threads = lambda: len(os.listdir("/proc/self/task"))
trtcompat.load(plan, **OPTIONS)(image)
idle, engine = threads(), trtcompat.load(plan, **OPTIONS)
engine(image)
graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream() if way == "own stream" else None
x * 2
with torch.cuda.graph(graph, stream=stream):
    y = x * 2
    if way == "thread":
        thread = threading.Thread(target=engine.close)
        thread.start()
        thread.join()
    engine.cycle = engine
    del engine
    gc.collect()
graph.replay()
print(y.tolist())
if way != "exit":
    trtcompat.load(plan, **OPTIONS)(image)
    assert threads() <= idle + 1
"""


@pytest.mark.gpu
@pytest.mark.parametrize("way", ["collector", "thread", "own stream", "exit"])
def test_a_torch_graph_outlives_an_engine_that_goes_meanwhile(stack, tmp_path, way):
    pytest.importorskip("torch")
    (tmp_path / "plan").write_bytes(stack.plan(resnet18(2), precision="fp16"))
    process = stack.python(RESNET_BESIDE_TORCH, tmp_path / "plan", way)
    assert (process.returncode, process.stdout) == (0, "[2.0, 2.0, 2.0, 2.0]\n"), process.stderr


@pytest.mark.gpu
def test_closing_during_a_hidden_capture_crashes_nothing(stack, tmp_path):
    (tmp_path / "plan").write_bytes(stack.plan(resnet18(2), precision="fp16"))
    script = """
        import contextlib, sys, numpy
        from tests.support.captures import capture
        stack = tests.support.stack.Stack("real", **OPTIONS).__enter__()
        image, engine = numpy.ones((2, 3, 224, 224), "float32"), stack.load(sys.argv[1])
        before = engine(image)
        with stack.provider.context.active():
            stream = stack.provider.create_stream()
        with contextlib.suppress(trtcompat.ExecutionError), capture(stack, stream.handle):
            engine.close()
        print((stack.load(sys.argv[1])(image) == before).all())
    """
    process = stack.python(script, tmp_path / "plan")
    assert (process.returncode, process.stdout) == (0, "True\n"), process.stderr
