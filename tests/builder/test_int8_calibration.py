"""Calibration: its data, its ranges and its cache."""

import tracemalloc

import numpy as np
import pytest

import trtcompat
from tests.builder import models
from tests.builder.workbench import Workbench
from tests.support.models import batches as batch_profile
from tests.support.models import linear, node
from trtcompat.builder.batches import read_batches
from trtcompat.builder.int8 import scales as scales_module
from trtcompat.builder.int8.cache import read_cache, write_cache
from trtcompat.builder.int8.calibration import measure
from trtcompat.builder.int8.on_cpu import CpuProbe
from trtcompat.builder.int8.scales import find_scales
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.options import BuildOptions
from trtcompat.engine import TensorSpec
from trtcompat.errors import BuildError, InputError

BATCH = np.float32([[1, -2, 4]])
FLOAT = np.dtype(np.float32)
PROFILE = batch_profile(1, 4, 8)


def range_of(batches, method="entropy"):
    return measure(dict, ({"x": batch} for batch in batches), {"x": ["x"]}, method)["x"] * 127


@pytest.mark.parametrize("outlier_first", [True, False])
def test_entropy_clips_a_rare_outlier_and_keeps_the_bulk(outlier_first):
    batches = [models.normal(50_000, 3, deviation=1), np.float32([[60, 0, 0]])]
    assert 3 < range_of(batches[::-1] if outlier_first else batches) < 8
    assert range_of(batches, "minmax") == pytest.approx(60)


def test_entropy_clips_nothing_when_there_are_few_values():
    assert range_of([BATCH]) == range_of([BATCH], "minmax")


def test_infinities_do_not_set_a_scale():
    assert range_of([np.float32([[-np.inf, 127, 1]])]) == 127


def first_column(count, shape, profiles):
    samples = np.arange(count, dtype=np.float32).repeat(3).reshape(-1, 3)
    feeds = read_batches([samples], [TensorSpec("x", FLOAT, shape)], profiles)
    return [feed["x"][:, 0].tolist() for feed in feeds]


@pytest.mark.parametrize(
    ("count", "shape", "profiles", "expected"),
    [
        (3, (-1, 3), [batch_profile(1, 2, 3)], [[0, 1, 2]]),
        (5, (-1, 3), [batch_profile(1, 2, 3)], [[0, 1], [2, 3], [4]]),
        (5, (-1, 3), [batch_profile(2, 2, 3)], [[0, 1], [2, 3], [4, 0]]),
        (4, (-1, 3), [batch_profile(1, 1, 1), batch_profile(2, 4, 4)], [[0, 1, 2, 3]]),
        (3, (2, 3), [], [[0, 1], [2, 0]]),
        (1, (2, 3), [], [[0, 0]]),
    ],
)
def test_large_arrays_are_cut_and_short_batches_filled(count, shape, profiles, expected):
    assert first_column(count, shape, profiles) == expected


def test_an_input_without_a_batch_axis_is_not_cut():
    inputs = [TensorSpec("x", FLOAT, (2, 3)), TensorSpec("table", FLOAT, (4, 3))]
    feeds = list(read_batches([{"x": np.ones((4, 3)), "table": np.ones((4, 3))}], inputs, []))
    assert [(len(feed["x"]), len(feed["table"])) for feed in feeds] == [(2, 4), (2, 4)]


def test_memory_does_not_grow_with_the_samples():
    samples = np.broadcast_to(np.linspace(0, 1, 3000), (4000, 3000))  # 48 MB as float32
    feeds = read_batches([samples], [TensorSpec("x", FLOAT, (8, 3000))], [])
    tracemalloc.start()
    try:
        measure(dict, feeds, {"x": ["x"]}, "minmax")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4 << 20


def scales_for(library, model=None, **options):
    model = model or linear()
    bench = Workbench(library, model)
    options = BuildOptions(precision="int8", **{"profiles": PROFILE, **options})
    return find_scales(library, bench.builder, bench.network, OnnxModel(model), options)


@pytest.fixture(params=["on the GPU", "on the CPU"])
def either_place(request, monkeypatch):
    if request.param == "on the CPU":
        monkeypatch.setattr(scales_module, "_has_gpu", lambda: False)


@pytest.mark.simulated
def test_minmax_covers_inner_tensors_over_all_batches(library, either_place):
    model, samples = models.perceptron("n"), models.normal(21, 64)
    profile = batch_profile(1, 4, 8, rest=(64,))
    batches = iter([samples[:1], {"x": samples[1:].astype(float)}])
    options = {"profiles": profile, "calibration": batches, "calibration_method": "minmax"}
    scales = scales_for(library, model, **options)
    active = np.maximum(samples @ models.normal(32, 64).T + models.normal(32), 0)
    assert scales["x"] * 127 == pytest.approx(np.abs(samples).max())
    assert scales["active"] * 127 == pytest.approx(active.max(), rel=2e-3)


@pytest.mark.simulated
def test_batches_may_be_on_the_gpu(library):
    with trtcompat.build(models.after_product(node("Relu", ["x"], ["y"]))) as engine:
        on_gpu = engine.run({"x": np.full((2, 4), 254, np.float32)}, on_device=True)["y"]
    model = models.after_product(node("Relu", ["product"], ["y"]))
    assert scales_for(library, model, profiles=None, calibration=[on_gpu])["x"] == 2


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "no calibration batches"),
        ({"x": BATCH}, "iterable of batches"),
        ("batches.npy", "iterable of batches"),
        ([BATCH, {"input": BATCH}], r"batch 1 has \['input'\].*\['x'\]"),
        (BATCH, "batch axis included"),
        ([BATCH * np.nan], "holds NaN"),
        ([[["a", "b", "c"]]], "takes float32"),
        ([np.uint8([[1, 2, 3]])], "takes float32, but got uint8"),
        ([np.float64([[1e300, 0, 0]])], "cannot hold its value"),
        ([np.float32([[1, 2]])], r"\(1, 2\)"),
    ],
)
@pytest.mark.versions("11.4")
@pytest.mark.simulated
def test_bad_batches_leave_no_cache(library, either_place, tmp_path, batches, message):
    with pytest.raises(InputError, match=message):
        scales_for(library, calibration=batches, calibration_cache=tmp_path / "cache")
    assert not list(tmp_path.iterdir())


def test_without_a_gpu_everything_before_a_plugin_is_measured():
    plugin = node("EfficientNMS_TRT", ["product"], ["boxes"], domain="TRT")
    model = OnnxModel(models.after_product(plugin, node("Relu", ["boxes"], ["y"]), opset=12))
    probe = CpuProbe(model, {name: ["reshaped", name] for name in ("x", "product", "y")})
    assert set(probe.run({"x": models.normal(2, 4)})) == {"x", "product"}


def test_a_model_that_onnxruntime_cannot_load():
    model = models.after_product(node("Add", ["product", "count"], ["y"]), count=np.int32(1))
    with pytest.raises(BuildError, match=r"(?s)give a calibration cache.*onnxruntime said"):
        CpuProbe(OnnxModel(model), {"y": ["y"]})


CACHE = b"TRT-8503-EntropyCalibration2\ninput:0: 3f000000\n(Unnamed Layer* 1) [Shuffle]_output: 0\n"
SCALES = {"input:0": 0.5, "(Unnamed Layer* 1) [Shuffle]_output": 0}


@pytest.mark.parametrize(
    "data",
    [
        CACHE,
        memoryview(CACHE),
        CACHE.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + CACHE + b"\n\0",
        CACHE.rstrip(),
    ],
)
def test_reading_a_cache(data):
    assert read_cache(data) == SCALES


def test_writing_a_cache():
    assert write_cache({"é": 0.5}, "minmax") == "TRT-8503-MinMaxCalibration\né: 3f000000\n".encode()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (linear(), "does not start with"),
        (CACHE[:42], "cut off at line 2"),
        (CACHE[:45], "cut off at line 2"),
        (CACHE + b"y: 0.5\n", "line 4: 'y: 0.5'"),
        (CACHE + b"y: bf000000\n", "line 4"),
    ],
)
def test_bad_caches(data, message):
    with pytest.raises(BuildError, match=message):
        read_cache(data)


@pytest.mark.versions("11.4")
@pytest.mark.simulated
class TestCacheFile:
    @pytest.fixture
    def scale(self, library, tmp_path):
        self.path = tmp_path / "new folder" / "scales.cache"

        def scale(batches, model=None, **options):
            options.update(calibration=batches, calibration_cache=self.path)
            return round(scales_for(library, model, **options)["x"] * 127)

        return scale

    def test_it_stands_in_for_the_batches_of_the_same_model_and_method(self, scale, caplog):
        assert scale([BATCH]) == scale(None) == 4
        assert not caplog.text
        assert scale([BATCH * 2]) == 4
        assert "delete it to calibrate again" in caplog.text
        assert scale([BATCH * 2], calibration_method="minmax") == 8

    def test_one_for_other_weights_is_replaced_or_refused(self, scale):
        retrained = linear().replace(np.float32(-1).tobytes(), np.float32(-5).tobytes())
        scale([BATCH])
        with pytest.raises(BuildError, match="other weights"):
            scale(None, retrained)
        assert scale([BATCH * 2], retrained) == scale(None, retrained) == 8

    def test_one_from_elsewhere_is_read_but_neither_beats_batches_nor_is_lost(self, scale):
        data = write_cache({"x": 1.0})
        self.path.parent.mkdir()
        self.path.write_bytes(data)
        assert (scale(None), scale([BATCH])) == (127, 4)
        assert self.path.read_bytes() == data

    @pytest.mark.parametrize(
        ("data", "message"),
        [
            (linear(), r"scales\.cache' does not start with"),
            (write_cache({"trtcompat/2;anything": 1, "x": 1}), "later trtcompat"),
        ],
    )
    def test_a_file_that_cannot_be_read_is_not_overwritten(self, scale, data, message):
        self.path.parent.mkdir()
        self.path.write_bytes(data)
        with pytest.raises(BuildError, match=message):
            scale([BATCH])
        assert self.path.read_bytes() == data

    def test_another_models_names_are_refused(self, scale):
        self.path.parent.mkdir()
        self.path.write_bytes(write_cache({"images": 0.1}))
        with pytest.raises(BuildError, match="cache is another model's"):
            scale(None)

    def test_one_that_cannot_be_written_costs_only_a_warning(self, scale, monkeypatch, caplog):
        def full_disk(*arguments):
            raise OSError("No space left on device")

        monkeypatch.setattr("os.replace", full_disk)
        assert scale([BATCH]) == 4
        assert "Cannot write the calibration cache" in caplog.text
        assert not list(self.path.parent.iterdir())
