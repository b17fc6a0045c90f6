"""One engine under threads, `map` and runners."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import trtcompat
from tests.support import models
from tests.support.captures import waits_for_the_device
from tests.support.models import batches, noise
from tests.support.stack import runner_count
from trtcompat.execution.graphs import guard_captures

pytestmark = pytest.mark.versions("8.4", "8.5", "11.4")


@pytest.fixture(params=["static", "dynamic"])
def engine(stack, request):
    if request.param == "static":
        return stack.engine(models.relu((2, 3)))
    return stack.engine(models.relu(), batches(1, 4, 8))


def feed(n):
    return {"x": np.full((2, 3), n, np.float32)}


def value(outputs):
    (only,) = set(np.asarray(outputs["y"]).flat)
    return only


@pytest.mark.parametrize(
    "profiles",
    [[(1, 4, 8)], [(1, 2, 4), (5, 6, 8)], [(1, 4, 8)] * 3],
    ids=["one", "disjoint", "copies"],
)
def test_threads_get_their_own_answers(stack, profiles):
    engine = stack.engine(models.relu(), *(batches(*sizes) for sizes in profiles))

    def work(seed):
        random = np.random.default_rng(seed)
        sizes = np.repeat(random.integers(1, 9, 8), random.integers(1, 6, 8))
        feeds = [{"x": random.standard_normal((n, 3), np.float32)} for n in sizes]
        results = engine.map(feeds) if seed % 4 == 0 else map(engine.run, feeds)
        for given, outputs in itertools.zip_longest(feeds, results):
            assert_array_equal(outputs["y"], np.maximum(given["x"], 0))

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(work, range(16)))
    assert runner_count(engine) <= 4


@pytest.mark.usefixtures("with_graphs")
def test_another_threads_wait_for_the_device_never_fails(stack):
    engine = stack.engine(models.relu(), batches(1, 4, 8), cuda_graphs=True)
    with waits_for_the_device(stack) as statuses:
        for seed, n in enumerate(np.repeat(range(8, 0, -1), 5)):
            x = noise(n, 3, seed=seed)
            assert_array_equal(engine(x), np.maximum(x, 0))
    assert statuses == {0}


@pytest.mark.gpu
@pytest.mark.slow
def test_contexts_that_share_a_profile_of_a_deconvolution(stack):
    if not stack.library.can.compiles_at_run_time or stack.memory == "pycuda":
        pytest.skip("the kernels that TensorRT-RTX compiles for each shape are at stake")
    nodes = [models.node("ConvTranspose", ["x", "w"], ["y"], strides=[2, 2])]
    tensors = (
        [("x", models.T.FLOAT, ["n", 3, "h", "w"])],
        [("y", models.T.FLOAT, ["n", 5, "H", "W"])],
    )
    model = models.onnx_model(nodes, *tensors, w=noise(3, 5, 2, 2))
    small, large = (
        ((1, 3, 2, 2), (1, 3, 4, 4), (2, 3, 8, 8)),
        ((3, 3, 2, 2), (4, 3, 8, 8), (6, 3, 9, 9)),
    )
    engine = stack.engine(model, {"x": small}, {"x": large})
    inputs = [noise(n, 3, 4, 4, seed=n) for n in (2, 4, 5)]
    expected = [models.reference(model, {"x": x})["y"] for x in inputs]
    with ThreadPoolExecutor(8) as threads:
        for y, wanted in zip(threads.map(engine, inputs * 60), expected * 60):
            np.testing.assert_allclose(y, wanted, atol=2e-2)


def test_map_keeps_order_and_reads_only_a_little_ahead(engine):
    counter = itertools.count()
    results = engine.map(feed(n) for n in counter)
    assert [value(outputs) for outputs in itertools.islice(results, 20)] == list(range(20))
    assert next(counter) <= 24
    assert list(engine.map([])) == []


def test_map_keeps_its_engine_open(stack):
    results = trtcompat.load(stack.plan(models.relu((2, 3)))).map(map(feed, range(9)))
    assert [value(outputs) for outputs in results] == list(range(9))


def test_map_overlaps_calls(stack):
    engine = stack.engine(models.relu((2, 3)), max_runners=3)
    assert [value(outputs) for outputs in engine.map(map(feed, range(9)))] == list(range(9))
    assert runner_count(engine) == 3


@pytest.mark.parametrize("place", ["pageable", "pinned", "device"])
def test_a_feed_may_reuse_one_array(stack, place):
    engine = stack.engine(models.relu((20_000, 3)))
    filler = stack.engine(models.relu((20_000, 3)))
    array = {
        "pageable": noise(20_000, 3),
        "pinned": engine.pinned_empty((20_000, 3), np.float32),
        "device": filler.run({"x": noise(20_000, 3)}, on_device=True)["y"],
    }[place]

    def feeds():
        for n in range(12):
            filler.run({"x": np.full((20_000, 3), n, np.float32)}, out={"y": array})
            yield {"x": array}

    assert [value(outputs) for outputs in engine.map(feeds())] == list(range(12))


def test_map_gives_the_results_before_a_bad_feed(engine):
    results = engine.map([feed(0), feed(1), {"z": 0}, feed(3)])
    assert [value(next(results)), value(next(results))] == [0, 1]
    with pytest.raises(trtcompat.InputError, match="Unknown input 'z'"):
        next(results)


def test_other_calls_may_run_inside_a_map(engine):
    for n, (first, second) in enumerate(
        zip(engine.map(map(feed, range(9))), engine.map(map(feed, range(10, 19))))
    ):
        assert (value(first), value(second), value(engine.run(feed(50)))) == (n, n + 10, 50)


def test_an_abandoned_map_holds_nothing(engine):
    suspended = [engine.map(map(feed, range(9))) for _ in range(3)]
    assert [value(next(results)) for results in suspended] == [0, 0, 0]
    with engine.runner() as runner:
        assert value(runner.run(feed(7))) == 7
    assert [value(outputs) for outputs in suspended[0]] == list(range(1, 9))
    engine.close()
    assert value(next(suspended[1])) == 1  # it was in flight
    with pytest.raises(trtcompat.ExecutionError, match="closed"):
        list(suspended[1])


def test_a_runner_keeps_one_context_across_profiles(stack):
    engine = stack.engine(models.relu(), batches(1, 2, 4), batches(5, 6, 8))
    with engine.runner() as runner:
        for n in (2, 7, 7, 7, 1):
            x = noise(n, 3, seed=n)
            assert_array_equal(runner.run({"x": x})["y"], np.maximum(x, 0))
        assert runner_count(engine) == 1
        assert engine.run({"x": noise(6, 3)})["y"].shape == (6, 3)
        assert runner.run({"x": noise(8, 3)})["y"].shape == (8, 3)
    with pytest.raises(trtcompat.ExecutionError, match="runner is closed"):
        runner.run(feed(1))


def test_a_profile_that_a_runner_holds(stack):
    engine = stack.engine(models.relu(), batches(1, 4, 8))
    calls = [lambda: engine.run(feed(1)), lambda: next(engine.map([feed(1)]))]
    with engine.runner() as runner:
        for call in calls:
            if stack.library.can.shared_profiles:
                assert value(call()) == 1
            else:
                with pytest.raises(trtcompat.ExecutionError, match=r"open runner\(\) holds"):
                    call()
        assert value(runner.run(feed(2))) == 2
    assert [value(call()) for call in calls] == [1, 1]


def test_a_dropped_runner_lets_go(engine):
    assert value(engine.runner().run(feed(1))) == 1
    assert value(engine.run(feed(2))) == 2
    assert runner_count(engine) == 1


def test_runners_do_not_use_up_the_pool(stack):
    engine = stack.engine(models.relu((2, 3)), max_runners=1)
    runners = [engine.runner() for _ in range(3)]
    assert [value(user.run(feed(n))) for n, user in enumerate([*runners, engine])] == [0, 1, 2, 3]
    for runner in runners:
        runner.close()
    assert runner_count(engine) == 1


def test_close_while_calls_are_in_flight(engine):
    running = threading.Barrier(9)

    def work(n):
        assert value(engine.run(feed(n))) == n
        running.wait()
        try:
            while value(engine.run(feed(n))) == n:
                pass
        except trtcompat.ExecutionError as error:
            return str(error)

    with ThreadPoolExecutor(8) as threads:
        endings = threads.map(work, range(8))
        running.wait(timeout=60)
        engine.close()
        assert all("engine is closed" in ending for ending in endings)
    assert runner_count(engine) == 0
    engine.close()


def test_with_threads_and_no_green_context_tensorrt_captures_nothing(stack, monkeypatch):
    context, done = stack.provider.context, []
    monkeypatch.setitem(vars(context), "green_stream", None)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(guard_captures, context, lambda: done.append("captured")).result()
    assert done == []
