import pytest

from tests.shim.running import engines
from tests.shim.running.engines import BLANK, addresses, blank, filled
from tests.support import models
from trtcompat.builder import marker

pytestmark = pytest.mark.versions("8.5", "11.4")


@pytest.fixture
def engine(trt, written_for):
    """A marked plan, as another process left it."""
    name = marker.write(marker.Marker(4, "mine"))
    plan = engines.ready_made(models.relu(), name, largest_batch=4)
    return engines.load(written_for(6), plan)


def test_the_batch_axis_is_hidden(engine):
    assert (engine.name, engine.max_batch_size) == ("mine", 4)
    assert engine.has_implicit_batch_dimension
    assert tuple(engine.get_binding_shape(0)) == (3,)
    assert tuple(engine.create_execution_context().get_binding_shape(1)) == (3,)


@pytest.mark.parametrize("batch", [1, 3, 4])
def test_as_many_items_run_as_are_asked_for(engine, batch):
    context = engine.create_execution_context()
    x, blocking, queued = filled(*[(-1, 2, 3)] * 4), blank(4, 3), blank(4, 3)
    assert context.execute(batch, addresses(x, blocking))
    assert context.execute_async(batch_size=batch, bindings=addresses(x, queued), stream_handle=0)
    assert blocking.read() == queued.read() == [[0, 2, 3]] * batch + [[BLANK] * 3] * (4 - batch)


def test_a_batch_above_the_maximum_is_refused(engine, said):
    x, y = blank(5, 3), blank(5, 3)
    assert engine.create_execution_context().execute(5, addresses(x, y)) is False
    assert "batch_size is 5, and the engine was built with max_batch_size = 4" in said()
