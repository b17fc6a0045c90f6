"""What is recorded, and what a comparison makes of it."""

import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import trtcompat
from tests.builder.models import feeds_for, perceptron
from tests.recording.programs import X, by_hand, by_list, by_name, model, with_library
from tests.support import models
from tests.support.models import T, node, onnx_model
from trtcompat.backends.library import library_of
from trtcompat.cuda import find_provider
from trtcompat.recording import archive

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def one_version(test):
    """For what does not depend on TensorRT."""
    return pytest.mark.simulated(pytest.mark.versions("11.4")(test))


def recorded(rig):
    """The values of each call, by name."""
    with archive.opened(rig.path) as recording:
        return [
            {tensor.name: recording.values(tensor).tolist() for tensor in call.stored()}
            for call in recording.calls
        ]


@pytest.mark.parametrize("launch", [by_name(), by_list])
def test_a_program_with_its_own_buffers_is_recorded_and_undisturbed(trt, rig, launch):
    rig.record(partial(by_hand, trt, model(), launch))
    expected = {"x": X.tolist(), "scaled": (2 * X).tolist(), "negated": (-X).tolist()}
    assert recorded(rig) == [expected]
    assert {name: array.tolist() for name, array in rig.result.items()} == expected
    assert rig.cause(with_library) == "same"


def test_every_call_of_the_library_is_seen_and_none_replayed(rig):
    rig.record(partial(with_library, *(X + step for step in range(8))))
    assert [call["negated"] for call in recorded(rig)] == [(-X - n).tolist() for n in range(8)]


@pytest.mark.parametrize("api", ["bindings", "tensors"])
def test_profiles_and_shape_inputs(trt, rig, api):
    if not getattr(library_of(trt).can, api):
        pytest.skip("this TensorRT has only one API")
    profiles = [{"to": ((1, 1), (2, 2), (2, 2))}, {"to": ((3, 1), (3, 2), (4, 2))}]
    with trtcompat.build(models.expand(), profiles=profiles, api=api) as engine:
        rig.record(lambda: [engine.run({"to": to, "x": [[7]]}) for to in ([1, 2], [3, 1])])
    assert recorded(rig) == [
        {"to": [1, 2], "x": [[7]], "y": [[7, 7]]},
        {"to": [3, 1], "x": [[7]], "y": [[7]] * 3},
    ]


def test_an_output_whose_shape_depends_on_the_data(trt, rig):
    if library_of(trt).can.compiles_at_run_time:
        pytest.skip("TensorRT-RTX does not build NonZero")
    with trtcompat.build(models.nonzero(), profiles={"x": ((1,), (4,), (8,))}) as engine:
        rig.record(lambda: [engine.run({"x": x}) for x in ([0, 1, 0, 2], [0, 0, 3, 0])])
    assert [call["indices"] for call in recorded(rig)] == [[[1, 3]], [[2]]]


@one_version
def test_the_builders_own_runs_are_not_the_programs(rig):
    batches = [feeds_for(perceptron())]
    build = partial(trtcompat.build, perceptron(), precision="fp16", calibration=batches)
    assert not rig.record(lambda: build().close()).passed
    assert not rig.path.exists()


@pytest.mark.versions("11.4")
def test_a_call_in_a_cuda_graph_is_said_to_be_left_out(trt, rig):
    def captured(context, addresses, stream):
        by_name()(context, addresses, stream)
        enqueue = partial(context.execute_async_v3, stream.handle)
        graph = find_provider().driver.capture(stream.raw, enqueue)
        graph.launch()
        stream.synchronize()
        graph.close()

    outcome = rig.record(partial(by_hand, trt, model(), captured))
    assert (outcome.calls, "CUDA graph" in str(outcome)) == (1, True)


@one_version
@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (partial(with_library, factor=2.001), "same"),
        (partial(with_library, X, X, X), "same"),
        (partial(with_library, outputs=("negated", "scaled")), "same"),
        (partial(with_library, factor=2.1), "precision"),
        (partial(with_library, factor=np.inf), "nan-or-infinity"),
        (partial(with_library, factor=-1), "outputs-swapped"),
        (partial(with_library, X + 1), "inputs"),
        (partial(with_library, X[:1], batch=1), "inputs"),
        (partial(with_library, outputs=("scaled", "best")), "shape"),
        (partial(with_library, outputs=("scaled",)), "other-tensors"),
        (partial(with_library, X, X + 1), "other-calls"),
        (lambda: None, "nothing-compared"),
    ],
)
def test_the_likely_cause(rig, later, cause):
    rig.record(with_library)
    assert rig.cause(later) == cause


@one_version
def test_the_first_call_that_differs_is_located(rig):
    rig.record(partial(with_library, 0 * X, X, 2 * X))
    difference = rig.compare(partial(with_library, 0 * X, X, 2 * X, factor=2.1))["difference"]
    assert (difference["call"]["number"], difference["tensor"]) == (2, "scaled")
    with open(difference["call"]["file"]) as source:
        assert "engine.run(" in source.readlines()[difference["call"]["line"] - 1]
    assert rig.cause(partial(with_library, 0 * X, X, 2 * X, factor=2.1), tolerance=0.1) == "same"
    assert rig.cause(partial(with_library, 0 * X, X)) == "other-calls"


@one_version
def test_a_warm_up_with_other_inputs_can_be_skipped(rig):
    rig.record(partial(with_library, X + 5, X))
    assert rig.cause(partial(with_library, X + 9, X)) == "inputs"
    assert rig.cause(partial(with_library, X + 9, X), allow=["inputs"]) == "same"
    assert rig.outcome.calls == 1
    assert rig.cause(with_library, allow=["inputs"]) == "same"
    assert rig.cause(partial(with_library, X + 9, X, factor=3), allow=["inputs"]) == "precision"
    assert rig.cause(partial(with_library, X + 9), allow=["inputs"]) == "nothing-compared"


@one_version
def test_an_engine_that_no_longer_runs_is_missed_though_another_has_its_input(rig):
    rig.record(lambda: (with_library(), with_library(factor=3)))
    assert rig.cause(with_library) == "other-calls"


@one_version
def test_threads_may_give_one_input_to_two_engines(rig):
    def program(*factors):
        with_library(factor=factors[0])
        with ThreadPoolExecutor(1) as pool:
            pool.submit(with_library, factor=factors[1]).result()

    rig.record(partial(program, 2, 3))
    assert rig.cause(partial(program, 3, 2)) == "same"
    assert rig.cause(partial(program, 2, 2)) == "other-calls"
    assert rig.cause(partial(program, 2, 4)) == "precision"


@one_version
def test_a_shorter_warm_up_may_go_past_the_recordings_limit(rig):
    rig.record(partial(with_library, X, X, X, X + 1, X + 2), calls=4)
    assert rig.cause(partial(with_library, X, X + 1, X + 2)) == "same"


@one_version
@pytest.mark.parametrize(
    ("a", "b", "cause", "words"),
    [
        (np.int64([1, 2]), np.int64([3, 4]), "same", ""),
        (np.int32([1, 2, 0, 0]).view(np.int64), np.int64([3, 4]), "integer-width", "Convert"),
        (np.int64([5, 6]), np.int64([3, 4]), "inputs", "Seed"),
        (np.int64([3, 4]), np.int64([1, 2]), "inputs", "'a' holds what 'b' held"),
        (np.int64([1]), np.int64([3]), "inputs", "the shape that the program sets"),
    ],
)
def test_why_an_input_differs(rig, a, b, cause, words):
    def add(**inputs):
        kind, shape = (T.INT32 if inputs["a"].itemsize == 4 else T.INT64), inputs["a"].shape
        declared = [(name, kind, shape) for name in inputs]
        source = onnx_model([node("Add", ["a", "b"], ["y"])], declared, [("y", kind, shape)])
        with trtcompat.build(source) as engine:
            engine.run(inputs)

    rig.record(partial(add, a=np.int32([1, 2]), b=np.int32([3, 4])))
    assert rig.cause(partial(add, a=a, b=b)) == cause
    assert words in str(rig.outcome)


def test_outputs_bound_in_another_order(trt, rig):
    rig.record(partial(by_hand, trt, model(), by_name("x", "scaled", "negated")))
    later = partial(by_hand, trt, model(), by_name("x", "negated", "scaled"))
    assert rig.cause(later) == "outputs-swapped"
    assert rig.cause(later, allow=["order"]) == "same"


def test_another_integer_width(trt, rig):
    if not library_of(trt).can.int64:
        pytest.skip("this TensorRT has no int64")
    rig.record(partial(by_hand, trt, model(outputs=["narrow"]), by_name()))
    later = partial(by_hand, trt, model(outputs=["best"]), by_name())
    assert rig.cause(later) == "integer-width"
    assert rig.cause(later, allow=["types"]) == "same"
    assert rig.cause(partial(with_library, outputs=["best"])) == "same"


@one_version
def test_a_call_that_tensorrt_refuses(trt, rig):
    rig.record(partial(by_hand, trt, model(), by_name()))
    assert rig.cause(partial(by_hand, trt, model(), by_name("x"))) == "failed"


@one_version
@pytest.mark.parametrize("limit", [{"calls": 3}, {"nbytes": 10 * X.nbytes}])
def test_a_limit_says_what_it_left_out(rig, limit):
    program = partial(with_library, *(X + step for step in range(10)))
    outcome = rig.record(program, **limit)
    assert (outcome.calls, outcome.left_out[0].endswith("MiB: 7")) == (3, True)
    assert rig.compare(program)["compared"] == 3
    assert "calls past the limit" in str(rig.outcome)
    assert rig.cause(partial(with_library, X + 20)) == "inputs"


@one_version
@pytest.mark.parametrize("calls", [None, 12])
def test_threads_may_come_in_any_order(rig, calls):
    def program(steps, factor=2):
        together = threading.Barrier(4)
        with trtcompat.build(model(factor)) as engine, ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: (together.wait(), engine.run({"x": X * n})), steps))

    rig.record(partial(program, range(1, 33)), calls)
    assert rig.cause(partial(program, range(32, 0, -1))) == "same"
    assert rig.cause(partial(program, range(32, 0, -1), factor=3)) == "precision"


@one_version
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.unlink(), "Cannot read the recording"),
        (lambda path: path.write_bytes(path.read_bytes()[:-30]), "not a whole recording"),
        (lambda path: path.write_bytes(b""), "not a whole recording"),
        (lambda path: rewrite_index(path, "[]"), "not a whole recording"),
        (lambda path: rewrite_index(path, '{"version": 2}'), "Upgrade trtcompat"),
    ],
)
def test_a_bad_file_is_refused_before_the_program_runs(rig, spoil, words):
    rig.record(with_library)
    spoil(rig.path)
    with pytest.raises(trtcompat.InputError, match=words):
        rig.compare(pytest.fail)


def rewrite_index(path, text):
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("recording.json", text)


@one_version
def test_another_kind_of_file_is_never_replaced(rig):
    rig.path.write_text("print('my script')")
    with pytest.raises(trtcompat.InputError, match="is not a recording"):
        rig.record(with_library)
    assert rig.path.read_text() == "print('my script')"


@pytest.mark.simulated
@pytest.mark.versions("8.5")
def test_an_implicit_batch_is_the_first_axis(trt, rig):
    def program():
        import pycuda.autoprimaryctx  # noqa: F401
        import pycuda.driver as cuda

        builder = trt.Builder(trt.Logger())
        builder.max_batch_size = 4
        network = builder.create_network()
        x = network.add_input("x", trt.float32, (3,))
        network.mark_output(network.add_unary(x, trt.UnaryOperation.NEG).get_output(0))
        engine = builder.build_engine(network, builder.create_builder_config())
        buffers = [cuda.to_device(X) for _ in range(2)]
        engine.create_execution_context().execute(2, list(map(int, buffers)))

    rig.record(program)
    assert rig.cause(partial(with_library, outputs=["negated"])) == "same"
