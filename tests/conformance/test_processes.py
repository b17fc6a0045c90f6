"""Exit, fork and spawn, each in a process of its own."""

import importlib.util
import os

import pytest

import trtcompat
from tests.support import models
from tests.support.captures import can_capture_beside_threads
from tests.support.models import batches

pytestmark = [pytest.mark.versions("11.4"), pytest.mark.slow]

USE = """
import sys, threading
engine = trtcompat.load(sys.argv[1], **OPTIONS)
feeds = {"x": [[1, 1, 2]]}
thread = threading.Thread(target=lambda: [engine.run(feeds) for _ in range(4)])
thread.start()
thread.join()
pinned = engine.pinned_empty((1, 3), "float32")
on_device = engine.run(feeds, on_device=True)["y"]
suspended = engine.map([feeds] * 9)
next(suspended)
"""


@pytest.fixture
def plan(stack, tmp_path):
    path = tmp_path / "model.engine"
    path.write_bytes(stack.plan(models.linear(), batches(1, 4, 8)))
    return path


def complaints(process):
    return [line for line in process.stderr.splitlines() if "is simulated" not in line]


@pytest.mark.parametrize(
    "order",
    [
        "engine",
        "autoinit engine",
        "engine autoinit",
        pytest.param("torch autoinit engine", marks=pytest.mark.gpu),
        pytest.param("engine autoinit torch", marks=pytest.mark.gpu),
    ],
)
def test_a_clean_exit_with_everything_left_in_globals(stack, plan, order):
    if "torch" in order and not importlib.util.find_spec("torch"):
        pytest.skip("needs torch")
    steps = {
        "engine": USE,
        "autoinit": "import pycuda.autoinit, pycuda.driver\nkept = pycuda.driver.mem_alloc(64)\n",
        "torch": "import torch\ntensor = torch.ones(3, device='cuda')\n",
    }
    script = "".join(steps[step] for step in order.split())
    if "torch" in order:
        script += "shared = torch.from_dlpack(on_device)\n"
    script += "runner = engine.runner()\nprint(runner.run(feeds)['y'].tolist())\n"
    process = stack.python(script, plan)
    assert (process.returncode, process.stdout, complaints(process)) == (0, "[[3.0, -1.0]]\n", [])


def test_a_large_input_is_uploaded_where_no_thread_can_start(stack, tmp_path):
    """As in a container at its limit, or on Python 3.12.1 once the main thread has ended."""
    (tmp_path / "plan").write_bytes(stack.plan(models.relu((1 << 20, 3))))
    script = """
        import sys, threading
        from unittest.mock import Mock
        from tests.support.models import noise
        engine, x = trtcompat.load(sys.argv[1], **OPTIONS), noise(1 << 20, 3)
        threading.Thread.start = Mock(side_effect=RuntimeError("can't start new thread"))
        print([bool((engine(each) == each.clip(0)).all()) for each in (x, -x)])
    """
    process = stack.python(script, tmp_path / "plan")
    assert (process.returncode, process.stdout) == (0, "[True, True]\n"), process.stderr


def test_arrays_of_pycuda_autoinit_are_taken_in_its_stream_order(stack, plan):
    script = """
        import sys, numpy, pycuda.autoinit, pycuda.driver, pycuda.gpuarray
        engine = trtcompat.load(sys.argv[1], **OPTIONS)
        before = pycuda.driver.Context.get_current()
        for n in range(4):
            x = pycuda.gpuarray.to_gpu(numpy.array([[n, 1, 2]], "float32"))
            assert engine.run({"x": x})["y"].tolist() == [[n + 2, -1]]
        assert pycuda.driver.Context.get_current() == before
        assert x.get().tolist() == [[3, 1, 2]]
    """
    process = stack.python(script, plan)
    assert (process.returncode, complaints(process)) == (0, [])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_use_after_fork_is_explained(stack, plan):
    script = """
import os, warnings
warnings.simplefilter("ignore", DeprecationWarning)
if os.fork() == 0:
    for use in (lambda: engine.run(feeds), lambda: list(suspended), engine.runner,
                on_device.numpy, lambda: trtcompat.load(sys.argv[1], **OPTIONS)):
        try:
            use()
        except trtcompat.ExecutionError as error:
            print("spawn" in str(error), flush=True)
    engine.close()
    del engine, suspended, pinned, on_device
    os._exit(0)
print(os.wait()[1], engine.run(feeds)["y"].tolist())
"""
    process = stack.python(USE + script, plan)
    assert (process.stdout, complaints(process)) == ("True\n" * 5 + "0 [[3.0, -1.0]]\n", [])


def test_an_engine_goes_to_a_spawned_worker(stack, plan):
    script = f"""
        import multiprocessing, sys
        from concurrent.futures import ProcessPoolExecutor
        from tests.support.stack import enter_simulation
        engine = trtcompat.load(sys.argv[1], **OPTIONS)
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, spawn, enter_simulation, ({stack.version!r},)) as workers:
            print(workers.submit(engine.run, {{"x": [[1, 1, 2]]}}).result()["y"].tolist())
    """
    process = stack.python(script, plan)
    assert (process.returncode, process.stdout, complaints(process)) == (0, "[[3.0, -1.0]]\n", [])


@pytest.mark.usefixtures("with_graphs")
def test_beside_other_threads_a_graph_is_captured_only_on_a_green_stream(stack, tmp_path):
    (tmp_path / "plan").write_bytes(stack.plan(models.relu((2, 3))))
    script = """
        import sys, threading
        from tests.support.stack import graph_launches

        def launches():
            for _ in range(5):
                engine([[1, 2, 3]] * 2)
            print(graph_launches(engine))

        engine = trtcompat.load(sys.argv[1], **OPTIONS)
        for way in ("thread", "alone", "thread"):
            thread = threading.Thread(target=launches)
            thread.run() if way == "alone" else (thread.start(), thread.join())
    """
    green = can_capture_beside_threads(stack)
    counts = stack.python(script, tmp_path / "plan").stdout.split()
    assert counts == (["3", "8", "13"] if green else ["0", "4", "9"])


@pytest.mark.gpu
def test_compiled_kernels_are_kept_for_the_next_load(stack, tmp_path):
    if not stack.library.can.compiles_at_run_time:
        pytest.skip("only TensorRT-RTX compiles kernels as it runs")

    def run():
        with trtcompat.load(stack.plan(models.linear(1)), kernel_cache=tmp_path) as engine:
            assert engine([[1, 2, 3]]).tolist() == [[4, -1]]
        (entry,) = tmp_path.glob("*.trtcompat")
        return entry, entry.stat().st_ino, entry.stat().st_size

    entry, *first = run()
    assert list(run()[1:]) == first
    entry.write_bytes(entry.read_bytes()[:99])
    assert run()[2] == first[1]
