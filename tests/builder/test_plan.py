"""Building from each kind of model, and what bad ones are told."""

import sys
import types

import numpy as np
import pytest
from onnx import TensorProto as T

import trtcompat
from tests.builder import models
from tests.support.models import cast, linear, node, onnx_model, reference
from trtcompat.backends.library import Library
from trtcompat.builder import build_plan
from trtcompat.errors import BuildError, InputError, SetupError

UNKNOWN_OPERATORS = onnx_model(
    [node("MadeUp", ["x"], ["h"]), node("AlsoMadeUp", ["h"], ["y"])],
    [("x", T.FLOAT, [1, 3])],
    [("y", T.FLOAT, [1, 3])],
)
NOT_MODELS = [
    (b"", "is empty"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
    (b"PK\x03\x04" + bytes(40), "PyTorch checkpoint"),
    (b"\n<!DOCTYPE html><html>", "web page"),
    (linear(1)[:40], "cut off"),
]


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_from_bytes(library, kind):
    with trtcompat.load(build_plan(library, kind(linear(1)))) as engine:
        assert engine.run({"x": np.float32([[1, 2, 3]])})["y"].tolist() == [[4, -1]]


def test_external_data_is_found_beside_the_model(library, tmp_path):
    model = models.perceptron()
    feeds = models.feeds_for(model)
    path = models.save_with_external_data(model, tmp_path / "a földer")
    with trtcompat.load(build_plan(library, path)) as engine:
        assert models.relative_error(engine.run(feeds)["y"], reference(model, feeds)["y"]) < 2e-3


def check_missing_external_data(library, folder):
    path = models.save_with_external_data(models.perceptron(), folder)
    with pytest.raises(BuildError, match="pass its path rather than its bytes"):
        build_plan(library, path.read_bytes())
    (folder / "weights.bin").unlink()
    with pytest.raises(BuildError, match=r"(?s)weights are in other files.*weights\.bin"):
        build_plan(library, path)


def check_other_files(library):
    plan = bytes(build_plan(library, linear(1)))
    for data, explanation in [*NOT_MODELS, (plan, "is a TensorRT plan")]:
        with pytest.raises(BuildError, match=explanation):
            build_plan(library, data)


def test_missing_external_data(library, tmp_path):
    check_missing_external_data(library, tmp_path)


def test_other_files_are_recognised(library):
    check_other_files(library)


def test_a_missing_plugin_is_named(library):
    cure = "Use standard operators" if library.name == "tensorrt_rtx" else "--plugin"
    with pytest.raises(BuildError, match=f"plugin named MadeUp.*{cure}"):
        build_plan(library, UNKNOWN_OPERATORS)


@pytest.mark.real_builder
def test_the_real_parser_is_understood(rtx, tmp_path):
    check_missing_external_data(rtx, tmp_path)
    check_other_files(rtx)
    with pytest.raises(BuildError, match="plugin named MadeUp, AlsoMadeUp") as caught:
        build_plan(rtx, UNKNOWN_OPERATORS)
    assert str(caught.value).count("In node") == 2


@pytest.mark.real_builder
def test_a_refusal_quotes_tensorrt_and_names_the_workspace(rtx):
    with pytest.raises(BuildError, match=r"(?s)limit of 16 bytes may be too small.*TensorRT said"):
        build_plan(rtx, models.residual(), workspace=16)


@pytest.mark.real_builder
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_without_a_gpu_only_int8_needs_the_onnx_package(rtx, monkeypatch, precision):
    model = models.perceptron()
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.setattr("trtcompat.builder.int8.scales._has_gpu", lambda: False)
    assert build_plan(rtx, model, precision=precision).nbytes > 0
    with pytest.raises(SetupError, match=r"trtcompat\[onnx\]"):
        build_plan(rtx, model, precision="int8", calibration=[np.ones((16, 64))])


@pytest.mark.versions("11.4")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "half"}, "Choose fp32, fp16, bf16, int8"),
        ({"workspace": "1G"}, "number of bytes"),
        ({"workspace": -1}, "number of bytes"),
        ({"calibration": []}, "only for precision .*'int8'"),
        ({"precision": "int8"}, "INT8 needs typical inputs"),
    ],
)
def test_bad_options(library, options, message):
    with pytest.raises(InputError, match=message):
        build_plan(library, linear(1), **options)


@pytest.mark.versions("11.4")
def test_bad_sources(library, tmp_path):
    with pytest.raises(BuildError, match=r"Cannot read the model.*absent\.onnx"):
        build_plan(library, tmp_path / "absent.onnx")
    with pytest.raises(InputError, match="not a list"):
        build_plan(library, [])


@pytest.mark.gpu
def test_a_model_that_casts_to_fp16_builds_or_names_the_cure(library):
    model = cast(T.FLOAT, T.FLOAT16)
    if not library.can.strongly_typed:
        with pytest.raises(BuildError, match="only with precision 'fp16'"):
            build_plan(library, model)
    precision = "fp32" if library.can.strongly_typed else "fp16"
    with trtcompat.build(model, precision=precision) as engine:
        assert engine.run({"x": np.float32([1, 2, 3, 4])})["y"].dtype == np.float16


def test_the_lean_runtime_says_what_to_install():
    lean = types.ModuleType("tensorrt_lean")
    lean.__version__, lean.ILogger = "11.4.0", object
    with pytest.raises(SetupError, match=r"without a builder.*trtcompat\[tensorrt\]"):
        build_plan(Library(lean), linear(1))
