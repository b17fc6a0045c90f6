"""After a failure in mid-call there is a clear error, no stale result, and a usable engine."""

import gc
import os
import signal
import threading

import numpy as np
import pytest

import trtcompat
from tests.support import models
from tests.support.models import batches, noise
from tests.support.stack import current_context, graph_launches, runner_count
from trtcompat.cuda.blocks import Block
from trtcompat.execution import graphs

pytestmark = pytest.mark.versions("8.5", "11.4")
LARGEST = 600_000


@pytest.fixture
def engine(stack):
    return stack.engine(models.relu(), batches(1, 4, LARGEST))


def check(engine, n, rows=2):
    y = engine.run({"x": np.full((rows, 3), n, np.float32)})["y"]
    assert (y.shape, y.min(), y.max()) == ((rows, 3), n, n)


def adapter_of(engine):
    return engine._pool._runners[0].context._adapter


def test_a_failed_enqueue(engine, monkeypatch):
    check(engine, 1)
    with monkeypatch.context() as patch:
        if engine.api == "tensors":
            adapter_of(engine).set_address(0, 0)  # behind the runner's back, so TensorRT refuses
        else:  # which would read a null binding
            patch.setattr(adapter_of(engine), "enqueue", lambda stream: False)
        with pytest.raises(trtcompat.ExecutionError, match="did not run the engine"):
            check(engine, 2)
    for n in range(3, 8):
        check(engine, n)


@pytest.mark.parametrize("fault", ["refused", "invalidated"])
@pytest.mark.usefixtures("with_graphs")
def test_a_failed_capture_falls_back(engine, fault):
    check(engine, 0)
    runner, enqueue, calls = engine._pool._runners[0], adapter_of(engine).enqueue, []

    def spoil_the_capture(stream):
        calls.append(stream)
        if len(calls) != 2:  # the plain run, and those after the capture
            return enqueue(stream)
        if fault == "invalidated":
            with pytest.raises(trtcompat.ExecutionError):
                runner.stream.synchronize()
        return fault == "invalidated"

    adapter_of(engine).enqueue = spoil_the_capture
    for n in range(1, 6):
        check(engine, n)
    assert (graph_launches(engine), len(calls)) == (0, 6)


@pytest.mark.parametrize("compiles", [True, False])
@pytest.mark.usefixtures("with_graphs")
def test_graphs_work_with_or_without_the_copy_kernel(engine, monkeypatch, compiles):
    if not compiles:
        api = engine._provider.driver.api
        refused = api.cuStreamEndCapture(0)  # any failure, in the form that this API gives one
        monkeypatch.setattr(api, "cuModuleLoadData", lambda image: refused)
    for n in range(6):
        check(engine, n)
    assert graph_launches(engine) == 4
    assert (engine._pool._runners[0].graphs.kernel is not None) == compiles


def test_out_of_device_memory(stack, engine, monkeypatch):
    check(engine, 1)
    allocate = stack.provider.allocate
    with monkeypatch.context() as patch:
        patch.setattr(stack.provider, "allocate", lambda nbytes: allocate(1 << 50))
        with pytest.raises(trtcompat.OutOfMemoryError, match=r"bytes on the GPU.*smaller inputs"):
            check(engine, 2, rows=LARGEST)
    check(engine, 3)
    check(engine, 4, rows=LARGEST)


@pytest.mark.simulated
def test_a_full_gpu(stack, engine):
    plan = stack.plan(models.relu((2, 3)))
    static = stack.load(plan)
    check(static, 1)
    with stack.provider.context.active():
        filler = Block(stack.provider, stack.provider.memory_info()[0] - 4096, pinned=False)
    with pytest.raises(MemoryError):
        check(engine, 2, rows=LARGEST)
    check(static, 3)
    del filler
    check(engine, 4, rows=LARGEST)


@pytest.mark.parametrize(
    ("said", "error"),
    [("OutOfMemory", MemoryError), ("cuDNN graph compilation failed", trtcompat.ExecutionError)],
)
def test_a_refused_context_is_blamed_on_memory_only_if_tensorrt_says_so(stack, engine, said, error):
    def refuse(*arguments):
        stack.library.log.logger.log(stack.library.trt.ILogger.Severity.ERROR, said)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine._pool._loaded, "create_context", refuse)
        with pytest.raises(error, match=said) as raised:
            check(engine, 1)
    assert isinstance(raised.value, MemoryError) == (error is MemoryError)
    check(engine, 2)


def test_a_kept_exception_does_not_keep_a_profile(engine):
    check(engine, 1)
    adapter = adapter_of(engine)  # as a traceback would hold it
    engine.layer_times({"x": noise(2, 3)}, runs=1)
    check(engine, 2)
    assert adapter_of(engine) is not adapter


def test_close_from_a_signal_handler_in_mid_call(engine):
    check(engine, 1)
    stream = engine._pool._runners[0].stream
    synchronize = stream.synchronize
    stream.synchronize = lambda: (engine.close(), synchronize())
    check(engine, 2)
    assert runner_count(engine) == 0


def test_graphs_are_bounded_when_addresses_keep_changing(engine, monkeypatch):
    monkeypatch.setattr(graphs, "MOST_GRAPHS", 3)
    arrays = [engine.run({"x": [[n] * 3]}, on_device=True)["y"] for n in range(8)]
    for n in [*range(8)] * 12:
        assert engine.run({"x": arrays[n]})["y"].tolist() == [[n] * 3]
    assert len(engine._pool._runners[0].graphs._graphs) <= 3


@pytest.mark.simulated
@pytest.mark.parametrize("ending", ["close", "drop"])
def test_nothing_is_left_behind(stack, ending):
    plan = stack.plan(models.relu(), batches(1, 4, LARGEST))

    def use():
        engine = trtcompat.load(plan, **stack.options)
        for rows in (1, 1, 1, 90, 5000):
            check(engine, 1, rows)
            list(engine.map([{"x": engine.pinned_empty((rows, 3), "f4")}] * 6, on_device=True))
        if ending == "close":
            engine.close()
            return engine
        return None

    def live():
        return len(stack.machine.memory.blocks), len(stack.machine.objects)

    gc.collect()
    before = live()
    gc.disable()  # memory must not wait for the cycle collector
    try:
        kept = [use() for _ in range(3)]
        assert (live(), len(kept)) == (before, 3)
    finally:
        gc.enable()


def test_the_callers_context_is_left_alone(stack, engine):
    seen = []

    def work():
        check(engine, 1)
        with pytest.raises(trtcompat.InputError):
            engine.run({"x": noise(2, 3)}, out={"y": noise(1, 3)})
        seen.append(current_context(stack))

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert seen == [0]


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
@pytest.mark.slow
def test_a_kill_during_save_leaves_the_old_file_whole(stack, tmp_path):
    path = tmp_path / "model.engine"
    path.write_bytes(b"old plan")
    (tmp_path / "new.engine").write_bytes(stack.plan(models.relu((2, 3))))
    script = """
        import os, signal, sys
        engine = trtcompat.load(sys.argv[1], **OPTIONS)
        os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
        engine.save(sys.argv[2])
    """
    assert stack.python(script, tmp_path / "new.engine", path).returncode == -signal.SIGKILL
    assert path.read_bytes() == b"old plan"
