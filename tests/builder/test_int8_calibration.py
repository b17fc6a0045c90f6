"""Calibration and its cache, which need no TensorRT."""

import numpy as np
import pytest

from tests.builder import models
from tests.support.models import linear, node, relu
from trtcompat.builder.int8 import calibrate, find_scales, quantize, read_cache, write_cache
from trtcompat.builder.model import OnnxModel
from trtcompat.errors import BuildError, InputError

LINEAR = OnnxModel(linear())
BATCH = np.float32([[1, -2, 4]])


def test_minmax_covers_every_tensor_over_all_batches():
    scales = calibrate(LINEAR, iter([BATCH, {"x": BATCH.astype(float) * 127}, BATCH]), "minmax")
    assert scales == {"x": 4, "y": 6}


@pytest.mark.parametrize("outlier_first", [True, False])
def test_entropy_clips_a_rare_outlier_and_keeps_the_bulk(outlier_first):
    batches = [models.normal(50_000, 3, deviation=1), np.float32([[60, 0, 0]])]
    scales = calibrate(OnnxModel(relu()), batches[::-1] if outlier_first else batches)
    assert 3 < scales["x"] * 127 < 8


def test_entropy_clips_nothing_when_there_are_few_values():
    assert calibrate(LINEAR, [BATCH]) == calibrate(LINEAR, [BATCH], "minmax")


def test_infinities_do_not_set_a_scale():
    assert calibrate(OnnxModel(relu()), [np.float32([[-np.inf, 127, 1]])])["x"] == 1


def test_a_fixed_batch_size_takes_whole_multiples():
    batch = np.float32([[1, 0, 0], [0, 0, 0], [0, 0, 0], [254, 0, 0]])
    assert calibrate(OnnxModel(linear(2)), [batch], "minmax")["x"] == 2


def test_int32_batches_feed_int64_inputs():
    batch = {"ids": np.int32([0, 1, 2]), "shift": np.float32([[126, 0, 0]])}
    assert calibrate(OnnxModel(models.tokens()), [batch])["scores"] == 1


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "no calibration batches"),
        ({"x": BATCH}, "iterable of batches"),
        ("batches.npy", "iterable of batches"),
        ([BATCH, {"input": BATCH}], r"batch 1 has \['input'\].*\['x'\]"),
        (BATCH, "batch axis included"),
        ([BATCH * np.nan], "holds NaN"),
        ([[["a", "b", "c"]]], "host array of float32"),
    ],
)
def test_bad_batches(batches, message):
    with pytest.raises(InputError, match=message):
        calibrate(LINEAR, batches)


def test_everything_before_a_plugin_is_calibrated_and_quantized():
    plugin = node("EfficientNMS_TRT", ["product"], ["boxes"], domain="TRT")
    model = OnnxModel(models.after_product(plugin, node("Relu", ["boxes"], ["y"]), opset=12))
    scales = calibrate(model, [models.normal(2, 4)])
    assert set(scales) == {"x", "product"}
    operators = [node.op_type for node in quantize(model, scales).decode("").graph.node]
    assert operators[-4:] == ["DequantizeLinear", "MatMul", "EfficientNMS_TRT", "Relu"]


def test_a_model_that_onnxruntime_cannot_load():
    model = models.after_product(node("Add", ["product", "count"], ["y"]), count=np.int32(1))
    with pytest.raises(BuildError, match=r"(?s)give the calibration cache.*onnxruntime said"):
        calibrate(OnnxModel(model), [models.normal(2, 4)])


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


def test_a_cache_is_written_once_and_then_wins(tmp_path, caplog):
    cache = tmp_path / "new folder" / "scales.cache"
    scales = find_scales(LINEAR, [BATCH], cache, "entropy")
    assert find_scales(LINEAR, None, cache, "entropy") == scales
    assert not caplog.text
    assert find_scales(LINEAR, [BATCH * 2], cache, "entropy") == scales
    assert "delete it to calibrate again" in caplog.text


def test_a_cache_that_cannot_be_written_costs_only_a_warning(tmp_path, monkeypatch, caplog):
    def full_disk(*arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.replace", full_disk)
    assert find_scales(LINEAR, [BATCH], tmp_path / "c", "minmax")["x"] == pytest.approx(4 / 127)
    assert "Cannot write the calibration cache" in caplog.text
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_no_cache_is_not_overwritten(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(linear())
    with pytest.raises(BuildError, match=r"model\.onnx"):
        find_scales(LINEAR, [BATCH], path, "entropy")
    assert path.read_bytes() == linear()
