import pytest

from tests.shim.running import engines
from tests.shim.running.engines import addresses, blank, filled
from tests.support import models
from trtcompat.errors import TrtCompatError


@pytest.fixture
def trt4(trt, written_for):
    return written_for(4)


@pytest.fixture
def engine(trt4, tmp_path):
    from tensorrt.parsers import onnxparser

    path = tmp_path / "model.onnx"
    path.write_bytes(models.linear(batch=1))
    parser = onnxparser.create_onnxparser(onnxparser.create_onnxconfig())
    assert parser.parse(str(path), trt4.infer.DataType_kFLOAT)
    parser.convert_to_trtnetwork()
    builder = trt4.infer.create_infer_builder(
        trt4.infer.ConsoleLogger(trt4.infer.LogSeverity.ERROR)
    )
    builder.set_max_batch_size(2)
    builder.set_max_workspace_size(1 << 20)
    return builder.build_cuda_engine(parser.get_trtnetwork())


def test_an_onnx_model_runs_in_batches_under_a_profiler(trt4, engine):
    class Profiler(trt4.infer.Profiler):
        def __init__(self):
            trt4.infer.Profiler.__init__(self)
            self.layers = []

        def report_layer_time(self, name, milliseconds):
            self.layers.append(name)

    context, profiler = engine.create_execution_context(), Profiler()
    context.set_profiler(profiler)
    x, y = filled((1, 2, 3), (4, 5, 6)), blank(2, 2)
    assert context.execute(2, addresses(x, y))
    assert y.read() == [[4, -1], [10, -1]]
    assert profiler.layers


def test_a_saved_plan_keeps_its_shapes(trt4, engine, tmp_path):
    path = str(tmp_path / "model.engine")
    trt4.utils.write_engine_to_file(path, engine.serialize())
    loaded = trt4.utils.load_engine(trt4.infer.ConsoleLogger(), path)
    dims = loaded.get_binding_dimensions(0).to_DimsCHW()
    assert (loaded.get_nb_bindings(), dims.C(), dims.H(), dims.W()) == (2, 3, 1, 1)


def test_destroy_is_harmless_when_repeated(trt4):
    engine = engines.relu(trt4)
    engine.destroy()
    engine.destroy()
    assert engine.get_binding_data_type(0) == trt4.infer.DataType.FLOAT


def test_caffe_and_uff_import_and_refuse_on_use(trt4):
    import tensorrt.parsers.uffparser
    from tensorrt.parsers import caffeparser

    for call in (
        caffeparser.create_caffe_parser,
        tensorrt.parsers.uffparser.create_uff_parser,
        trt4.utils.caffe_to_trt_engine,
    ):
        with pytest.raises(TrtCompatError, match="ONNX"):
            call()


def test_tensorrt_5_had_the_old_modules_under_legacy(trt, written_for):
    written_for(5)
    from tensorrt.legacy import infer

    assert isinstance(infer.ConsoleLogger(), trt.Logger)
    assert not hasattr(trt, "infer")
