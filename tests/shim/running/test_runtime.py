import io

import pytest

from tests.shim.running import engines
from tests.support import models
from trtcompat.errors import TrtCompatError

pytestmark = [pytest.mark.versions("10.16", "11.4"), pytest.mark.usefixtures("without_bindings")]

HEADER = b'\x0d\0\0\0{"stride": 8}'


@pytest.fixture
def plan(trt):
    return engines.ready_made(models.relu((1, 3)))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda plan: b"", "The plan is empty"),
        (lambda plan: plan[: len(plan) // 2], "The plan is cut off or damaged"),
        (lambda plan: models.relu(), "This is an ONNX model"),
        (lambda plan: b"\xff\xff\xff\x7f" + HEADER[4:] + plan, "header is damaged"),
    ],
)
def test_a_bad_plan_gives_none_and_a_reason(plan, trt8, said, damage, cause):
    assert engines.load(trt8, damage(plan)) is None
    assert cause in said()


@pytest.mark.simulated
def test_a_plan_of_another_version_must_be_rebuilt(trt8, said):
    from trtcompat.testing import simulate

    with simulate("8.6"):
        old_plan = engines.ready_made(models.relu((1, 3)))
    assert engines.load(trt8, old_plan) is None
    assert "The plan was built by another TensorRT version" in said()


def test_an_ultralytics_header_is_skipped_and_shown(plan, trt8, said):
    assert list(engines.load(trt8, HEADER + plan)) == ["x", "y"]
    assert "{'stride': 8}" in said()


def test_a_failed_build_passed_on_is_still_a_type_error(trt8, said):
    with pytest.raises(TypeError):
        engines.load(trt8, None)
    assert "the build before this call failed" in said()


@pytest.mark.simulated
def test_stock_plugins_are_registered_when_a_plan_needs_them(plan, trt, written_for, monkeypatch):
    from trtcompat.shim.features.loading import runtime
    from trtcompat.testing.trt import runtime as simulated

    creators, deserialize = [], simulated.deserialize

    def needing_a_plugin(data, world):
        return deserialize(data if creators else b"", world)

    monkeypatch.setattr(simulated, "deserialize", needing_a_plugin)
    monkeypatch.setattr(runtime, "load_plugins", lambda library: creators.append("EfficientNMS"))
    monkeypatch.setattr(runtime, "_count_plugins", lambda library: len(creators))
    assert list(engines.load(written_for(8), plan)) == ["x", "y"]


def test_tensorrt_7_passed_a_plugin_factory(plan, written_for):
    trt = written_for(7)
    runtime = trt.Runtime(trt.Logger())
    assert runtime.deserialize_cuda_engine(plan, None).num_bindings == 2
    assert runtime.deserialize_cuda_engine(serialized_engine=plan, plugin_factory=None) is not None
    with pytest.raises(TrtCompatError, match="IPluginFactory"):
        runtime.deserialize_cuda_engine(plan, object())


@pytest.mark.versions("11.4")
def test_a_stream_reader_of_tensorrt_10_is_read(plan, written_for):
    trt = written_for(10)

    class Reader(trt.IStreamReader):
        def __init__(self):
            trt.IStreamReader.__init__(self)
            self.file = io.BytesIO(plan)

        def read(self, size):
            return self.file.read(size)

    assert list(engines.load(trt, Reader())) == ["x", "y"]
