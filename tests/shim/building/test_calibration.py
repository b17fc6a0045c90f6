import numpy as np
import pytest

from tests.shim.building.old_style import add_profile, noise, parse, perceptron, relative_error, run
from tests.support import models
from trtcompat.backends.library import library_of
from trtcompat.builder.int8 import read_cache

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


def test_a_calibrator_that_is_not_used_does_no_harm(trt8):
    builder, network, config = parse(trt8, MODEL)
    config.int8_calibrator = source = calibrator(trt8, base="IInt8EntropyCalibrator2")
    assert source.get_algorithm() == trt8.CalibrationAlgoType.ENTROPY_CALIBRATION_2
    assert error_of(builder.build_engine(network, config)) < 2e-3
    assert source.asked == []


@pytest.mark.parametrize("base", ["IInt8MinMaxCalibrator", "IInt8EntropyCalibrator2"])
def test_the_cache_is_written_and_then_read(trt8, base):
    first = calibrator(trt8, base=base)
    assert_quantized(trt8, build(trt8, first))
    assert first.asked == [["x"]] * (len(BATCHES) + 1)
    tolerance = 1e-2 if "MinMax" in base else 0.4
    assert read_cache(first.cache)["x"] == pytest.approx(np.abs(BATCHES).max() / 127, rel=tolerance)

    second = calibrator(trt8, cache=first.cache, base=base)
    assert_quantized(trt8, build(trt8, second))
    assert second.asked == []


@pytest.mark.parametrize("base", ["IInt8MinMaxCalibrator", "IInt8EntropyCalibrator2"])
def test_a_calibrator_that_raises_is_reported_at_the_scripts_line(strongly_typed, said, base):
    assert build(strongly_typed, calibrator(strongly_typed, base=base)) is not None
    (note,) = (line for line in said().splitlines() if "get_batch raised StopIteration" in line)
    assert note.startswith(f"trtcompat: {__file__}:")


def test_a_cache_of_tensorrt_8_is_used(trt8):
    source = calibrator(trt8, cache=CACHE_OF_TENSORRT_8, base="IInt8EntropyCalibrator2")
    assert_quantized(trt8, build(trt8, source))
    assert source.asked == []


@pytest.mark.parametrize("has_own_profile", [False, True])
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


def test_the_calibrator_of_tensorrt_7_lives_on_the_builder(trt, written_for):
    trt = written_for(7)
    builder, network, _ = parse(trt, MODEL)
    builder.int8_mode, builder.int8_calibrator = True, calibrator(trt)
    assert_quantized(trt, builder.build_cuda_engine(network))


def test_dynamic_ranges_replace_calibration(trt8):
    def set_ranges(builder, network, config):
        network.get_input(0).dynamic_range = (-4, 4)
        for layer in network:
            assert layer.get_output(0).set_dynamic_range(-4, 4)

    assert_quantized(trt8, build(trt8, None, edit=set_ranges))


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
        lambda network: network[-1].set_input(0, network.get_input(0)),
        lambda network: setattr(network.get_output(0), "name", "renamed"),
        lambda network: setattr(network[-1], "name", "renamed"),
        lambda network: setattr(network.get_input(0), "shape", (4, 64)),
    ],
)
def test_an_edited_network_is_refused(strongly_typed, capfd, edit):
    assert build(strongly_typed, calibrator(strongly_typed), edit=lambda _, n, __: edit(n)) is None
    assert "edited after parsing" in capfd.readouterr().err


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
