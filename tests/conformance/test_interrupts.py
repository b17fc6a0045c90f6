"""Ctrl-C in mid-call raises KeyboardInterrupt, and leaves the engine and the thread whole."""

import gc
import itertools
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import trtcompat
from tests.support import models
from tests.support.models import batches, noise
from tests.support.stack import current_context
from trtcompat.execution.ports import OutputPort

pytestmark = pytest.mark.versions("8.5", "11.4")
LARGEST = 600_000
PACKAGE = Path(trtcompat.__file__).parent
STAND_INS = (str(PACKAGE / "testing"), str(PACKAGE / "shim"))


@pytest.fixture
def engine(stack):
    engine = stack.engine(models.relu(), batches(1, 4, LARGEST), max_runners=2)
    gc.collect()  # destroying an earlier test's TensorRT object can make a context current
    stack.context_before = current_context(stack)
    return engine


def use(engine, way, feeds):
    return list(engine.map(feeds) if way == "map" else map(engine.run, feeds))


def check_whole(stack, engine, n, rows=2):
    assert current_context(stack) == stack.context_before
    assert not engine._pool._owners
    for outputs in use(engine, "map", [{"x": np.full((rows, 3), n, np.float32)}] * 2):
        assert (outputs["y"].shape, outputs["y"].min(), outputs["y"].max()) == ((rows, 3), n, n)


class InterruptAt:
    """Raises at the nth place where Python would handle a signal: a call's start, or a C return.

    A call into the simulator counts as one C call.
    """

    def __init__(self, place):
        self.remaining = place
        self.simulator_frame = None

    def __call__(self, frame, event, argument):
        if self.simulator_frame is not None:
            if event != "return" or frame is not self.simulator_frame:
                return
            self.simulator_frame = None
        elif frame.f_code.co_filename.startswith(STAND_INS):
            self.simulator_frame = frame
            return
        elif event not in ("call", "c_return"):
            return
        self.remaining -= 1
        if self.remaining < 0:
            raise KeyboardInterrupt


@pytest.mark.simulated
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("way", ["run", "map"])
@pytest.mark.slow
def test_ctrl_c_at_every_step(stack, engine, way):
    feeds = [{"x": noise(rows, 3)} for rows in (3, 3, 3, 3, 3, 2)]
    for _ in range(3):
        use(engine, way, feeds)
    for place in itertools.count():
        interrupter = InterruptAt(place)
        try:
            sys.setprofile(interrupter)
            use(engine, way, feeds)
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        check_whole(stack, engine, place)
        if interrupter.remaining >= 0:
            break
    assert place > 50


@pytest.mark.gpu  # the simulator is Python, so a signal would cut it short too
@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
@pytest.mark.parametrize("way", ["run", "map"])
def test_real_signals(stack, engine, way):
    random = np.random.default_rng(0)
    feeds = [{"x": noise(rows, 3)} for rows in (2, 2, 2, 2, 5, 20_000, LARGEST)]
    use(engine, way, feeds[::-1] * 4)
    previous, interrupted = signal.signal(signal.SIGALRM, signal.default_int_handler), 0
    try:
        for n in range(100):
            few = feeds[: random.integers(1, len(feeds) + 1)] * 20
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-3))
                use(engine, way, few)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                interrupted += 1
            check_whole(stack, engine, n, rows=LARGEST if n % 10 == 0 else 2)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert interrupted > 0


@pytest.mark.parametrize("step", ["synchronize", "upload"])
def test_ctrl_c_during_a_large_copy(stack, engine, monkeypatch, step):
    engine.run({"x": noise(LARGEST, 3)})

    def interrupt(*arguments):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(engine._pool._runners[0].stream, step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        engine.run({"x": noise(LARGEST, 3)})
    check_whole(stack, engine, 3, rows=LARGEST)


def test_ctrl_c_while_finishing_another_maps_call(stack, monkeypatch):
    engine = stack.engine(models.relu(), batches(1, 4, LARGEST), max_runners=2)
    results = engine.map(({"x": [[n] * 3]} for n in range(4)), on_device=True)
    next(results)

    def interrupt(*arguments):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(OutputPort, "result", interrupt)
    with pytest.raises(KeyboardInterrupt):
        list(engine.map([{"x": [[9] * 3]}] * 3, on_device=True))
    assert [outputs["y"].numpy().tolist() for outputs in results] == [[[n] * 3] for n in (1, 2, 3)]
