"""`trtcompat.precision`, on networks that a program made itself, with nothing patched."""

import contextlib
import gc
import weakref

import numpy as np
import pytest

import trtcompat
from tests.builder.models import normal, relative_error, residual, tokens
from tests.builder.test_int8 import skip_on_early_rtx
from tests.support.models import T, node, onnx_model, subtract
from trtcompat import BuildError, InputError, precision
from trtcompat.backends.library import library_of
from trtcompat.builder.int8.cache import read_cache, stamped, write_cache
from trtcompat.builder.typing_mode import is_strongly_typed
from trtcompat.cuda import find_provider

pytestmark = pytest.mark.versions("8.5", "10.16", "11.4")

WEIGHTS = [normal(64, 64, deviation=0.125, seed=seed) for seed in (1, 2)]
BATCHES = [normal(16, 64, deviation=1, seed=seed) for seed in range(8)]
EXPECTED = np.maximum(BATCHES[0] @ WEIGHTS[0], 0) @ WEIGHTS[1]


class Program:
    """y = relu(x @ first) @ second"""

    def __init__(self, trt, batch=16, model=None, input_type=None, strong=False):
        self.trt, self.library = trt, library_of(trt)
        self.builder = trt.Builder(self.library.log.logger)
        flags = trt.NetworkDefinitionCreationFlag.__members__
        strong = strong or self.library.can.strongly_typed
        flag = flags.get("STRONGLY_TYPED" if strong else "", flags.get("EXPLICIT_BATCH"))
        self.network = self.builder.create_network(1 << int(flag))
        self.config = self.builder.create_builder_config()
        self.precision = precision.of(self.config)
        self.obeys = is_strongly_typed(self.library, self.network)
        """A weakly typed TensorRT may keep FP32 where that is faster."""
        if model is None:
            self._add_layers(batch, input_type or trt.float32)
        else:
            self.parser = trt.OnnxParser(self.network, self.library.log.logger)
            assert self.parser.parse(model)

    def _add_layers(self, batch, input_type):
        self.x = self.network.add_input("x", input_type, (batch, 64))
        self.first = self._product(self.x, WEIGHTS[0])
        relu = self.network.add_activation(self.first.get_output(0), self.trt.ActivationType.RELU)
        self.hidden = relu.get_output(0)
        self.y = self._product(self.hidden, WEIGHTS[1]).get_output(0)
        self.hidden.name, self.y.name = "hidden", "y"
        self.network.mark_output(self.y)

    def _product(self, tensor, weights):
        plain = self.trt.MatrixOperation.NONE
        constant = self.network.add_constant(weights.shape, weights).get_output(0)
        return self.network.add_matrix_multiply(tensor, plain, constant, plain)

    def add_profile(self, *sizes):
        profile = self.builder.create_optimization_profile()
        profile.set_shape("x", *((size, 64) for size in sizes))
        return profile

    def engine(self, **options):
        plan = precision.build_serialized_network(
            self.builder, self.network, self.config, **options
        )
        return trtcompat.load(plan)

    def error(self):
        with self.engine() as engine:
            return relative_error(engine.run({"x": BATCHES[0]})["y"], EXPECTED)

    def calibrate_with(self, calibrator):
        self.precision.int8, self.precision.int8_calibrator = True, calibrator
        return calibrator

    def assert_int8(self):
        assert (3e-3 if self.obeys else 0) <= self.error() < 0.05


class Feeder(precision.MinMaxCalibrator):
    def __init__(self, addresses, cache=None, end=None):
        super().__init__()
        self.addresses, self.cache, self.end = list(addresses), cache, end

    def get_batch(self, names):
        if not self.addresses and self.end:
            raise self.end
        return [self.addresses.pop(0)] if self.addresses else None

    def read_calibration_cache(self):
        return self.cache

    def write_calibration_cache(self, cache):
        self.cache = bytes(cache)


@pytest.fixture
def upload(trt):
    provider = find_provider()
    with provider.context.active(), contextlib.ExitStack() as exits:
        stream = exits.enter_context(contextlib.closing(provider.create_stream()))

        def upload(array):
            address = provider.allocate(array.nbytes)
            exits.callback(provider.free, address)
            stream.upload(address, array.ctypes.data, array.nbytes)
            stream.synchronize()
            return address

        yield upload


@pytest.fixture
def strong(trt):
    """A program whose network is strongly typed, which on 10.x is its own choice."""
    if library_of(trt).can.bindings:
        pytest.skip("TensorRT 8 has no strongly typed networks")
    return lambda **options: Program(trt, strong=True, **options)


@pytest.mark.simulated
def test_with_no_request_it_is_a_plain_build(trt):
    program = Program(trt)
    assert program.precision == precision.Precision()
    assert program.error() < 2e-3


def test_fp16_and_a_pin_against_overflow(trt):
    program = Program(trt)
    program.precision.fp16 = True
    assert program.error() < 5e-3
    for index in range(program.network.num_layers):
        precision.set_layer_precision(program.network.get_layer(index), trt.float32)
    with program.engine() as engine:
        assert relative_error(engine.run({"x": BATCHES[0] * 1e5})["y"], EXPECTED * 1e5) < 2e-3


@pytest.mark.simulated
def test_a_pin_lasts_no_longer_than_its_request(trt):
    program = Program(trt)
    precision.set_layer_precision(program.first, trt.float32)
    precision.set_output_type(program.first, 0, trt.float32)
    program.engine().close()
    if not program.obeys:
        assert not program.first.precision_is_set
        assert not program.first.output_type_is_set(0)
    assert program.error() < 2e-3


@pytest.mark.slow
def test_build_engine_gives_an_engine_or_none(trt):
    program = Program(trt, model=tokens())
    parts = program.builder, program.network, program.config
    engine = precision.build_engine(*parts, int32_io=True)
    gc.collect()
    assert engine.get_tensor_dtype(engine.get_tensor_name(0)) == trt.int32
    assert engine.create_execution_context() is not None
    program = Program(trt, batch=-1)  # with no profile
    assert precision.build_engine(program.builder, program.network, program.config) is None


def test_a_calibrator_is_used_up(trt, upload):
    program = Program(trt)
    calibrator = program.calibrate_with(Feeder(map(upload, BATCHES)))
    program.assert_int8()
    assert not calibrator.addresses


def test_the_cache_is_written_and_then_read_and_int8_can_be_taken_back(strong, upload):
    program = strong()
    cache = program.calibrate_with(Feeder(map(upload, BATCHES), end=StopIteration))
    program.assert_int8()
    assert read_cache(cache.cache)["x"] == pytest.approx(np.abs(BATCHES).max() / 127)
    program.calibrate_with(Feeder([], cache.cache, end=AssertionError))
    program.assert_int8()
    program.precision.int8 = False
    assert program.error() < 2e-3


def test_a_calibrator_can_give_a_cache_that_build_wrote(trt):
    program = Program(trt)
    scales = stamped({"x": 0.03, "hidden": 0.03}, "minmax", "0" * 64)
    program.calibrate_with(Feeder([], write_cache(scales, "minmax"), end=AssertionError))
    program.assert_int8()


def test_a_calibrator_that_fails_ends_the_build_and_writes_no_cache(trt, upload):
    program = Program(trt)
    calibrator = program.calibrate_with(Feeder([upload(BATCHES[0])], end=OSError("bad image")))
    with pytest.raises(BuildError, match=r"get_batch raised OSError\('bad image'\)"):
        program.engine()
    assert calibrator.cache is None


@pytest.mark.parametrize("has_own_profile", [False, True])
@pytest.mark.simulated
def test_a_dynamic_input_is_calibrated_in_its_optimal_shape(strong, upload, has_own_profile):
    program = strong(batch=-1)
    program.config.add_optimization_profile(
        program.add_profile(1, 4 if has_own_profile else 16, 16)
    )
    if has_own_profile:
        program.precision.calibration_profile = program.add_profile(16, 16, 16)
    last_row_is_largest = BATCHES[0].copy()
    last_row_is_largest[15, 0] = 6.35
    calibrator = program.calibrate_with(Feeder([upload(last_row_is_largest)]))
    program.assert_int8()
    assert read_cache(calibrator.cache)["x"] == pytest.approx(0.05)


@pytest.mark.simulated
def test_ranges_overrule_the_calibrator_and_pins_overrule_both(strong):
    program = strong()
    program.calibrate_with(Feeder([], write_cache({"x": 1e-5, "hidden": 0.03})))
    assert program.error() > 0.9
    precision.set_layer_precision(program.first, program.trt.float32)
    program.assert_int8()
    precision.set_layer_precision(program.first, None)
    assert program.error() > 0.9
    assert precision.set_dynamic_range(program.x, -4, 4)
    program.assert_int8()


@pytest.mark.parametrize("declared", [False, True])
def test_int8_inputs_and_outputs_with_only_ranges(trt, declared):
    skip_on_early_rtx(library_of(trt), "inputs")
    program = Program(trt, input_type=trt.int8 if declared else None)
    program.precision.int8 = True
    for tensor in (program.x, program.first.get_output(0), program.hidden, program.y):
        precision.set_dynamic_range(tensor, -127 / 32, 127 / 32)
    for tensor in (program.x, program.y):
        precision.set_io_type(tensor, trt.int8)
    for _ in range(2):
        with program.engine() as engine:
            y = engine.run({"x": np.rint(BATCHES[0] * 32).astype(np.int8)})["y"]
        assert y.dtype == np.int8
        assert relative_error(y / 32, EXPECTED) < 0.05


def test_an_int8_output_takes_its_scale_from_the_calibrator(strong, upload):
    program = strong()
    calibrator = program.calibrate_with(Feeder(map(upload, BATCHES)))
    precision.set_io_type(program.y, program.trt.int8)
    with program.engine() as engine:
        y = engine.run({"x": BATCHES[0]})["y"]
    assert relative_error(y * read_cache(calibrator.cache)["y"], EXPECTED) < 0.05


def test_an_int8_input_is_calibrated_on_fp32_data(strong, upload):
    program = strong()
    skip_on_early_rtx(program.library, "inputs")
    calibrator = program.calibrate_with(Feeder(map(upload, BATCHES)))
    precision.set_io_type(program.x, program.trt.int8)
    with program.engine() as engine:
        x = np.rint(BATCHES[0] / read_cache(calibrator.cache)["x"]).astype(np.int8)
        assert relative_error(engine.run({"x": x})["y"], EXPECTED) < 0.05


@pytest.mark.parametrize("kind", ["FLOAT16", "UINT8"])
def test_a_calibrator_gives_data_of_the_type_of_the_input(strong, upload, kind):
    nodes = [node("Cast", ["x"], ["wide"], to=T.FLOAT), node("MatMul", ["wide", "w"], ["y"])]
    io = [("x", getattr(T, kind), [16, 64])], [("y", T.FLOAT, [16, 64])]
    program = strong(model=onnx_model(nodes, *io, w=WEIGHTS[0]))
    batch = np.ones((16, 64), kind.lower())
    batch[-1, -1] = 254
    calibrator = program.calibrate_with(Feeder([upload(batch)]))
    program.engine().close()
    assert read_cache(calibrator.cache)["wide"] == 2


@pytest.mark.simulated
def test_a_buffer_that_is_too_short_for_a_batch_is_named(strong, upload):
    program = strong(batch=1 << 14)
    program.calibrate_with(Feeder([upload(BATCHES[0])]))
    with pytest.raises(BuildError, match=r"'x' cannot be read as float32 of shape \(16384, 64\)"):
        program.engine()


@pytest.mark.simulated
def test_a_calibrator_for_a_network_with_nothing_to_measure(strong, upload):
    io = [("ids", T.INT32, [2])], [("y", T.INT32, [2])]
    program = strong(model=onnx_model([node("Add", ["ids", "ids"], ["y"])], *io))
    program.calibrate_with(Feeder([upload(np.int32([0, 1]))]))
    with program.engine() as engine:
        assert engine.run({"ids": [3, 4]})["y"].tolist() == [6, 8]


@pytest.mark.simulated
def test_a_calibrator_gives_int32_ids_where_the_engine_takes_them(strong, upload):
    nodes = [node("Gather", ["table", "ids"], ["rows"]), node("MatMul", ["rows", "w"], ["y"])]
    io = [("ids", T.INT64, [2])], [("y", T.FLOAT, [2, 64])]
    table = np.float32([[1], [127], [254]]).repeat(64, axis=1)
    program = strong(model=onnx_model(nodes, *io, table=table, w=WEIGHTS[0]))
    calibrator = program.calibrate_with(Feeder([upload(np.int32([0, 1]))]))
    program.engine(int32_io=True).close()
    assert read_cache(calibrator.cache)["rows"] == 1


@pytest.mark.simulated
def test_a_refittable_int8_engine_lists_its_onnx_weights(strong):
    program = strong(model=residual())
    program.config.set_flag(program.trt.BuilderFlag.REFIT)
    program.calibrate_with(Feeder([], write_cache(dict.fromkeys(("x", "r1", "pool"), 0.1))))
    with program.engine() as engine:
        refitter = program.trt.Refitter(engine.native, program.library.log.logger)
        assert {"w1", "b", "w2", "g"} <= set(refitter.get_all_weights())


def test_int8_without_scales_is_refused(strong):
    program = strong()
    program.precision.int8 = True
    with pytest.raises(BuildError, match="INT8 needs scales"):
        program.engine()


@pytest.mark.simulated
def test_the_inputs_and_outputs_of_tensorrt_8(trt):
    with Program(trt, model=tokens()).engine(int32_io=True) as engine:
        assert {spec.dtype.name for spec in engine.inputs + engine.outputs} == {"int32", "float32"}
    with Program(trt, model=subtract()).engine(old_output_order=True) as engine:
        assert [spec.name for spec in engine.outputs] == ["difference", "positive"]


@pytest.mark.simulated
@pytest.mark.slow
def test_requests_do_not_keep_a_built_network_alive(trt):
    program = Program(trt)
    precision.set_dynamic_range(program.hidden, -1, 1)
    program.engine().close()
    network = weakref.ref(program.network)
    del program
    gc.collect()
    assert network() is None


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda p: precision.of(p.network), "Expected a trt.IBuilderConfig"),
        (lambda p: precision.set_io_type(p.x, np.float16), "Expected a trt.DataType"),
        (lambda p: precision.set_dynamic_range(p.x, 1, -1), "is min, max"),
        (lambda p: precision.build_serialized_network(p.network, p.builder, p.config), "Builder"),
    ],
)
@pytest.mark.versions("11.4")
def test_mistakes_are_named(trt, mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(Program(trt))
