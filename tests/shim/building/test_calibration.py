import numpy as np
import pytest

from tests.builder.test_int8 import skip_on_early_rtx
from tests.shim.building.old_style import (
    add_profile,
    noise,
    parse,
    perceptron,
    relative_error,
    run,
    start,
)
from tests.support import models
from trtcompat import precision
from trtcompat.backends.library import library_of
from trtcompat.builder.int8.cache import read_cache

pytestmark = pytest.mark.versions("11.4")

MODEL = perceptron()
BATCHES = [noise(8, 64, seed=seed) for seed in range(1, 33)]
FEEDS = {"x": BATCHES[0]}
# What real TensorRT 8.5.3 wrote for this model and these batches.
CACHE_OF_TENSORRT_8 = b"""TRT-8503-EntropyCalibration2
x: 3d019dae
(Unnamed Layer* 0) [Constant]_output: 3b4e649c
product: 3ce040cb
hidden: 3ce03a64
(Unnamed Layer* 3) [Constant]_output: 3b53297e
y: 3cb927ee
"""


def calibrator(trt, batches=BATCHES, cache=None, base="IInt8MinMaxCalibrator"):
    import pycuda.autoprimaryctx  # noqa: F401
    import pycuda.driver as cuda

    class Calibrator(getattr(trt, base)):
        def __init__(self):
            getattr(trt, base).__init__(self)
            self.batches, self.cache, self.asked = iter(batches), cache, []
            self.buffer = cuda.mem_alloc(BATCHES[0].nbytes)

        def get_batch_size(self):
            return 1

        def get_batch(self, names):
            self.asked.append(names)
            cuda.memcpy_htod(self.buffer, next(self.batches))  # ends with StopIteration
            return [int(self.buffer)]

        def read_calibration_cache(self):
            return self.cache

        def write_calibration_cache(self, cache):
            self.cache = bytes(cache)

    return Calibrator()


def build(trt, source, model=MODEL, edit=lambda builder, network, config: None):
    builder, network, config = parse(trt, model)
    config.set_flag(trt.BuilderFlag.INT8)
    config.int8_calibrator = source
    edit(builder, network, config)
    return builder.build_engine(network, config)


def error_of(engine):
    return relative_error(run(engine, FEEDS)["y"], models.reference(MODEL, FEEDS)["y"])


def assert_quantized(trt, engine):
    """A weakly typed TensorRT may keep FP32 where that is faster."""
    least = 2e-3 if library_of(trt).can.strongly_typed else 0
    assert least <= error_of(engine) < 0.1


@pytest.mark.simulated
def test_a_calibrator_that_is_not_used_does_no_harm(trt8):
    builder, network, config = parse(trt8, MODEL)
    config.int8_calibrator = source = calibrator(trt8, base="IInt8EntropyCalibrator2")
    assert source.get_algorithm() == trt8.CalibrationAlgoType.ENTROPY_CALIBRATION_2
    assert error_of(builder.build_engine(network, config)) < 2e-3
    assert source.asked == []


@pytest.mark.parametrize("base", ["IInt8MinMaxCalibrator", "IInt8EntropyCalibrator2"])
@pytest.mark.simulated
def test_the_cache_is_written_and_then_read(trt8, base):
    first = calibrator(trt8, base=base)
    assert_quantized(trt8, build(trt8, first))
    assert first.asked == [["x"]] * (len(BATCHES) + 1)
    tolerance = 1e-2 if "MinMax" in base else 0.4
    assert read_cache(first.cache)["x"] == pytest.approx(np.abs(BATCHES).max() / 127, rel=tolerance)

    second = calibrator(trt8, cache=first.cache, base=base)
    assert_quantized(trt8, build(trt8, second))
    assert second.asked == []


def test_a_calibrator_that_fails_ends_the_build_and_writes_no_cache(strongly_typed, said):
    def batches():
        yield BATCHES[0]
        raise OSError("bad image")

    source = calibrator(strongly_typed, batches())
    assert build(strongly_typed, source) is None
    assert source.cache is None
    (note,) = (line for line in said().splitlines() if "raised OSError('bad image')" in line)
    assert note.startswith(f"trtcompat: {__file__}:")


def test_a_cache_of_tensorrt_8_is_used(trt8):
    source = calibrator(trt8, cache=CACHE_OF_TENSORRT_8, base="IInt8EntropyCalibrator2")
    assert_quantized(trt8, build(trt8, source))
    assert source.asked == []


@pytest.mark.parametrize("has_own_profile", [False, True])
@pytest.mark.simulated
def test_a_dynamic_input_is_calibrated_in_its_optimal_shape(trt8, has_own_profile):
    def add_profiles(builder, network, config):
        add_profile(builder, config, x=[(1, 64), (4 if has_own_profile else 8, 64), (16, 64)])
        if has_own_profile:
            profile = builder.create_optimization_profile()
            profile.set_shape("x", *[(8, 64)] * 3)
            config.set_calibration_profile(profile)

    last_row_is_largest = BATCHES[0].copy()
    last_row_is_largest[7, 0] = 6.35
    source = calibrator(trt8, [last_row_is_largest])
    assert_quantized(trt8, build(trt8, source, perceptron("n"), add_profiles))
    assert read_cache(source.cache)["x"] == pytest.approx(0.05, rel=1e-2)


@pytest.mark.simulated
def test_the_calibrator_of_tensorrt_7_lives_on_the_builder(trt, written_for):
    trt = written_for(7)
    builder, network, _ = parse(trt, MODEL)
    builder.int8_mode, builder.int8_calibrator = True, calibrator(trt)
    assert_quantized(trt, builder.build_cuda_engine(network))


@pytest.mark.simulated
def test_dynamic_ranges_replace_calibration(trt8):
    def set_ranges(builder, network, config):
        network.get_input(0).dynamic_range = (-4, 4)
        for layer in network:
            assert layer.get_output(0).set_dynamic_range(-4, 4)

    assert_quantized(trt8, build(trt8, None, edit=set_ranges))


@pytest.mark.simulated
def test_a_layer_pinned_to_fp32_is_not_quantized(strongly_typed):
    def pin(builder, network, config):
        next(
            layer for layer in network if layer.name == "first_layer"
        ).precision = strongly_typed.float32

    clipping = b"TRT-8503-MinMaxCalibration\nx: 38000000\nhidden: 3d000000\n"
    assert error_of(build(strongly_typed, calibrator(strongly_typed, cache=clipping))) > 0.9
    assert_quantized(
        strongly_typed, build(strongly_typed, calibrator(strongly_typed, cache=clipping), edit=pin)
    )


@pytest.mark.parametrize(
    "edit",
    [
        lambda network: network.mark_output(network[-1].get_input(0)),
        lambda network: network.add_identity(network.get_output(0)),
        lambda network: setattr(network[-1].get_input(0), "name", "renamed"),
        lambda network: setattr(network[-1], "name", "renamed"),
        lambda network: setattr(network.get_input(0), "shape", (8, 64)),
    ],
)
@pytest.mark.simulated
def test_an_edited_network_is_quantized(trt8, edit):
    assert_quantized(trt8, build(trt8, calibrator(trt8), edit=lambda _, n, __: edit(n)))


def test_a_dynamic_input_of_a_parsed_model_becomes_int8(trt8):
    skip_on_early_rtx(library_of(trt8), "inputs")

    def edit(builder, network, config):
        add_profile(builder, config, x=[(1, 64), (8, 64), (16, 64)])
        network.get_input(0).dtype = trt8.int8
        network.get_input(0).dynamic_range = (-127 / 32, 127 / 32)

    engine = build(trt8, calibrator(trt8, cache=CACHE_OF_TENSORRT_8), perceptron("n"), edit)
    y = run(engine, {"x": np.rint(FEEDS["x"] * 32).astype(np.int8)})["y"]
    assert relative_error(y, models.reference(MODEL, FEEDS)["y"]) < 0.1


WEIGHTS = noise(2, 64, 64) / 8


def by_hand(trt, input_type):
    """With implicit batch. Its half weights make the shim add layers, which shift the numbers."""
    builder, network, config = start(trt, 0)
    builder.max_batch_size = 4
    tensor, plain = network.add_input("x", input_type, (1, 64)), trt.MatrixOperation.NONE
    for weights, dtype in zip(WEIGHTS, (np.float16, np.float32)):
        constant = network.add_constant(weights.shape, weights.astype(dtype)).get_output(0)
        tensor = network.add_matrix_multiply(tensor, plain, constant, plain).get_output(0)
    tensor.name = "y"
    network.mark_output(tensor)
    config.set_flag(trt.BuilderFlag.INT8)
    return builder, network, config


def test_implicit_batch_by_hand_with_the_names_of_tensorrt_8(strongly_typed):
    trt, x = strongly_typed, BATCHES[0][:3, None]
    builder, network, config = by_hand(trt, trt.float32)
    cache = None
    for batches in (BATCHES, []):
        config.int8_calibrator = source = calibrator(trt, batches, cache)
        source.get_batch_size = lambda: 8
        y = run(builder.build_engine(network, config), {"x": x}, batch_size=3)["y"]
        assert 5e-3 < relative_error(y, x @ WEIGHTS[0] @ WEIGHTS[1]) < 0.05
        assert network.num_layers == 4
        cache = source.cache
    assert read_cache(cache) == {
        "x": pytest.approx(np.abs(BATCHES).max() / 127),
        "(Unnamed Layer* 1) [Matrix Multiply]_output": pytest.approx(
            np.abs(BATCHES @ WEIGHTS[0]).max() / 127, rel=1e-2
        ),
    }


@pytest.mark.versions("8.5", "11.4")
def test_fully_connected_layers_are_quantized_as_matrix_products(trt8):
    builder, network, config = start(trt8, 0)
    builder.max_batch_size, bias = 8, noise(64)
    tensor = network.add_input("x", trt8.float32, (4, 4, 4))
    for weights in WEIGHTS:
        tensor = network.add_fully_connected(tensor, 64, weights, bias).get_output(0)
    tensor.name = "y"
    network.mark_output(tensor)
    config.set_flag(trt8.BuilderFlag.INT8)
    config.int8_calibrator = source = calibrator(trt8)
    source.get_batch_size = lambda: 8
    x = BATCHES[0][:3]
    y = run(builder.build_engine(network, config), {"x": x.reshape(3, 4, 4, 4)}, 3)["y"]
    expected = (x @ WEIGHTS[0].T + bias) @ WEIGHTS[1].T + bias
    least = 2e-3 if library_of(trt8).can.strongly_typed else 0
    assert least <= relative_error(y, expected[..., None, None]) < 0.05


def test_an_input_declared_as_int8_and_an_int8_output(strongly_typed):
    skip_on_early_rtx(library_of(strongly_typed), "inputs")
    trt, x = strongly_typed, BATCHES[0][:3, None]
    builder, network, config = by_hand(trt, trt.int8)
    for tensor in (network.get_input(0), *(layer.get_output(0) for layer in network)):
        tensor.dynamic_range = (-127 / 32, 127 / 32)
    network.get_output(0).dtype = trt.int8
    feeds = {"x": np.rint(x * 32).astype(np.int8)}
    y = run(builder.build_engine(network, config), feeds, batch_size=3)["y"]
    assert y.dtype == np.int8
    assert relative_error(y / 32, x @ WEIGHTS[0] @ WEIGHTS[1]) < 0.05


@pytest.mark.simulated
def test_ported_code_beside_the_shim_keeps_its_implicit_batch(strongly_typed):
    trt, x = strongly_typed, BATCHES[0][:3, None]
    builder, network, config = by_hand(trt, trt.float32)
    precision.of(config).int8 = True
    precision.set_dynamic_range(network.get_input(0), -4, 4)
    plan = precision.build_serialized_network(builder, network, config)
    engine = trt.Runtime(builder.logger).deserialize_cuda_engine(plan)
    y = run(engine, {"x": x}, batch_size=3)["y"]
    assert 5e-3 < relative_error(y, x @ WEIGHTS[0] @ WEIGHTS[1]) < 0.05


@pytest.mark.simulated
def test_a_build_without_scales_is_refused(strongly_typed, capfd):
    assert build(strongly_typed, None) is None
    assert "Set int8_calibrator" in capfd.readouterr().err
    assert build(strongly_typed, calibrator(strongly_typed, batches=[])) is None
    assert "neither a cache nor a batch" in capfd.readouterr().err
    assert build(strongly_typed, calibrator(strongly_typed, cache=b"rubbish")) is None
    assert "calibrate again" in capfd.readouterr().err


def test_an_address_on_the_host_is_refused(strongly_typed, capfd):
    source = calibrator(strongly_typed)
    source.get_batch = lambda names: [BATCHES[0].ctypes.data]
    assert build(strongly_typed, source) is None
    assert "no device memory" in capfd.readouterr().err


@pytest.mark.simulated
def test_convolutions_and_batch_norms_by_hand_with_a_residual(strongly_typed):
    trt, kernels = strongly_typed, noise(3, 4, 4, 3, 3) / 6
    builder, network, config = start(trt, 0)
    builder.max_batch_size, gain = 8, np.float32([0.5, 1, 1.5, 2])

    def block(tensor, kernel):
        convolution = network.add_convolution(tensor, 4, (3, 3), kernel, trt.Weights())
        convolution.padding = (1, 1)
        mode, power = trt.ScaleMode.CHANNEL, np.ones(4, np.float32)
        norm = network.add_scale(convolution.get_output(0), mode, gain / 4, gain, power)
        return network.add_activation(norm.get_output(0), trt.ActivationType.RELU).get_output(0)

    stem = block(network.add_input("x", trt.float32, (4, 4, 4)), kernels[0])
    total = network.add_elementwise(stem, block(stem, kernels[1]), trt.ElementWiseOperation.SUM)
    y = block(total.get_output(0), kernels[2])
    y.name, feeds = "y", {"x": BATCHES[0].reshape(8, 4, 4, 4)}
    network.mark_output(y)
    expected = run(builder.build_engine(network, config), feeds, 8)["y"]
    config.set_flag(trt.BuilderFlag.INT8)
    config.int8_calibrator = source = calibrator(trt)
    source.get_batch_size = lambda: 8
    actual = run(builder.build_engine(network, config), feeds, 8)["y"]
    assert 5e-3 < relative_error(actual, expected) < 0.05


@pytest.mark.parametrize(
    ("era", "declared", "assigned", "given"),
    [
        (8, "float16", None, np.float16),  # as seen on 8.5.3
        (8, "int8", None, np.float32),  # as seen on 8.5.3
        (8, "float32", "float16", np.float16),
        (8, "float32", "uint8", np.uint8),
        (10, "float16", None, np.float32),  # as Polygraphy gives it there
    ],
)
@pytest.mark.simulated
def test_the_type_of_a_calibrators_data(trt, written_for, era, declared, assigned, given):
    trt = written_for(era)
    builder, network, config = start(trt)
    x = network.add_input("x", getattr(trt, declared), (8, 64))
    if assigned:
        x.dtype = getattr(trt, assigned)
    network.mark_output(network.add_activation(x, trt.ActivationType.RELU).get_output(0))
    batch = np.ones((8, 64), given)
    batch[-1, -1] = 31
    config.set_flag(trt.BuilderFlag.INT8)
    config.int8_calibrator = source = calibrator(trt, [batch])
    assert builder.build_serialized_network(network, config) is not None
    assert read_cache(source.cache)["x"] == pytest.approx(31 / 127)
