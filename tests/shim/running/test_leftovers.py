from types import SimpleNamespace

import pytest

from tests.shim.building.old_style import noise, parse, perceptron, relative_error
from tests.shim.running import engines
from tests.support import models

pytestmark = pytest.mark.versions("11.4")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.versions("8.5", "10.16", "11.4")
def test_an_engine_outlives_its_with_block(trt8):
    with engines.relu(trt8) as engine, engine.create_execution_context() as context:
        pass
    x, y = engines.filled(-1, 2, 3), engines.blank(3)
    assert context.execute_v2(engines.addresses(x, y))
    assert y.read() == [0, 2, 3]


@pytest.fixture
def streaming():
    """What an engine with 1000 bytes of streamable weights has. The simulator streams none."""
    return SimpleNamespace(
        streamable_weights_size=1000,
        weight_streaming_budget_v2=500,
        get_weight_streaming_automatic_budget=lambda: 600,
    )


@pytest.mark.simulated
@pytest.mark.parametrize(("old", "new", "read"), [(0, 1000, 0), (-1, 600, 600), (250, 250, 250)])
def test_a_streaming_budget_keeps_off_and_automatic(trt, written_for, streaming, old, new, read):
    budget = written_for(10).ICudaEngine.weight_streaming_budget
    budget.fset(streaming, old)
    assert streaming.weight_streaming_budget_v2 == new
    assert budget.fget(streaming) == read


@pytest.mark.simulated
def test_the_minimum_streaming_budget_does_not_turn_streaming_off(trt, written_for, streaming):
    engine = written_for(10).ICudaEngine
    minimum = engine.minimum_weight_streaming_budget.fget(streaming)
    engine.weight_streaming_budget.fset(streaming, minimum)
    assert streaming.weight_streaming_budget_v2 == 1


@pytest.mark.gpu
@pytest.mark.usefixtures("without_bindings")
def test_an_engine_streams_its_weights_under_each_old_budget(trt, written_for):
    trt10, model, feeds = written_for(10), perceptron(8, 1024), {"x": noise(8, 1024)}
    strongly_typed = 1 << int(trt10.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    builder, network, config = parse(trt10, model, strongly_typed)
    config.set_flag(trt10.BuilderFlag.WEIGHT_STREAMING)
    engine = engines.load(trt10, builder.build_serialized_network(network, config))
    total, least = engine.streamable_weights_size, engine.minimum_weight_streaming_budget
    assert 0 < least < total
    automatic = min(total, engine.get_weight_streaming_automatic_budget())
    for old, on_the_gpu in ((least, least), (0, total), (total // 2, total // 2), (-1, automatic)):
        engine.weight_streaming_budget = old
        assert engine.weight_streaming_budget_v2 == on_the_gpu
        assert engine.weight_streaming_budget == on_the_gpu % total
        x, y = engines.Buffer(feeds["x"]), engines.blank(8, 1024)
        assert engine.create_execution_context().execute_v2(engines.addresses(x, y))
        assert relative_error(y.read(), models.reference(model, feeds)["y"]) < 5e-3
