import os
import signal
import stat

import numpy as np
import pytest

import trtcompat
from tests.builder.models import (
    feeds_for,
    normal,
    perceptron,
    relative_error,
    save_with_external_data,
)
from tests.support.models import expand, linear, reference
from trtcompat.builder.int8.cache import read_cache
from trtcompat.cli.main import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.onnx").write_bytes(linear())
    return tmp_path


def build(arguments):
    return main(["build", *arguments.split()])


def test_profiles_and_the_default_name(trt, capsys):
    assert build("model.onnx --profile x=1x3:2x3:4x3 --profile x=8x3 --workspace 0.5G") == 0
    assert "Wrote model.engine (fp32" in capsys.readouterr().out
    with trtcompat.load("model.engine") as engine:
        assert engine.run({"x": np.ones((8, 3), "f4")})["y"].tolist() == [[2, 0]] * 8


@pytest.mark.simulated
def test_several_inputs_in_one_profile(trt, folder):
    (folder / "expand.onnx").write_bytes(expand())
    assert build("expand.onnx -o out.plan --profile to=1x1:2x2:4x4,x=1x1") == 0
    with trtcompat.load("out.plan") as engine:
        assert engine.run({"to": np.array([1, 2]), "x": np.float32([[7]])})["y"].shape == (1, 2)


def test_int8_from_files(trt, folder):
    (folder / "model.onnx").write_bytes(perceptron("n"))
    np.save("a.npy", normal(50, 64, deviation=1))
    np.savez("b.npz", x=np.float32([[0] * 64] * 20 + [[5] * 64]))
    options = "--calibration-batch 16 --calibration-method minmax --calibration-cache c.txt"
    command = f"model.onnx --profile x=16x64 --precision int8 {options} --calibration a.npy b.npz"
    assert build(command) == 0
    assert read_cache((folder / "c.txt").read_bytes())["x"] == pytest.approx(5 / 127)
    feeds = feeds_for(perceptron())
    with trtcompat.load("model.engine") as engine:
        error = relative_error(engine.run(feeds)["y"], reference(perceptron(), feeds)["y"])
    assert 2e-3 < error < 0.1


@pytest.mark.versions("11.4")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "no profile for 'x'"),
        ("-o model.onnx", "would replace the model"),
        ("-o absent/model.engine", "folder that exists"),
        ("--profile x=1x3 --precision int8 --calibration model.onnx", "not a complete .npy"),
        ("--profile x=1x3 --precision int8 --calibration absent.npy", "absent.npy"),
    ],
)
@pytest.mark.simulated
def test_a_failure_leaves_every_file_as_it_was(trt, folder, capsys, arguments, message):
    (folder / "model.engine").write_bytes(b"the earlier plan")
    assert build(f"model.onnx {arguments}") == 2
    assert message in capsys.readouterr().err
    assert (folder / "model.engine").read_bytes() == b"the earlier plan"
    assert (folder / "model.onnx").read_bytes() == linear()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--profile x:1x3", "is not like x=1x3:4x3:8x3"),
        ("--profile x=1x3:4x3", "is not like x=1x3:4x3:8x3"),
        ("--workspace 4096", "size with a unit"),
        ("--calibration-batch 0", "positive whole number"),
    ],
)
def test_bad_arguments(capsys, arguments, message):
    with pytest.raises(SystemExit):
        build(f"model.onnx {arguments}")
    assert message in capsys.readouterr().err


@pytest.mark.versions("11.4")
@pytest.mark.parametrize(
    "option", ["--calibration", "--calibration-cache", "--timing-cache", "--plugin", None]
)
@pytest.mark.simulated
def test_no_file_that_is_read_is_written_over(trt, folder, capsys, option):
    model = save_with_external_data(perceptron(), folder / "model")
    victim = next(file for file in model.parent.iterdir() if file != model)
    if option:
        (victim := folder / "data").write_bytes(b"precious")
    before, arguments = victim.read_bytes(), [option, str(victim)] if option else []
    roundabout = str(folder / "model" / ".." / victim.relative_to(folder))
    assert main(["build", str(model), "-o", roundabout, *arguments]) == 2
    assert "would replace" in capsys.readouterr().err
    assert victim.read_bytes() == before


@pytest.mark.versions("11.4")
@pytest.mark.simulated  # a real plan would not fit the pipe
@pytest.mark.skipif(os.name == "nt", reason="needs a FIFO")
def test_a_pipe_gets_the_plan_and_stays_a_pipe(trt):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert build("model.onnx --profile x=1x3 -o pipe") == 0
        trtcompat.load(reader.read()).close()
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)


@pytest.mark.versions("11.4")
@pytest.mark.simulated
def test_calibration_files_as_people_save_them(trt, capsys):
    command = "model.onnx --profile x=4x3 --precision int8 --calibration-batch 4 --calibration"
    np.savez("unnamed.npz", normal(10, 3))
    np.savez("scalar.npz", x=normal(8, 3), count=8)
    assert (build(f"{command} unnamed.npz"), build(f"{command} scalar.npz")) == (0, 2)
    assert "do not share a first axis" in capsys.readouterr().err


@pytest.mark.usefixtures("interruptible")
@pytest.mark.simulated
def test_ctrl_c_writes_no_plan(trt, folder, monkeypatch, capsys):
    def press_ctrl_c(*arguments):
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("trtcompat.builder.plan.build_as_asked", press_ctrl_c)
    assert build("model.onnx --profile x=1x3") == 130
    assert "cancelled" in capsys.readouterr().err
    assert not (folder / "model.engine").exists()


@pytest.mark.simulated
def test_a_simulated_plan_is_called_so(capsys):
    assert build("model.onnx --profile x=1x3 --simulate 8.6") == 0
    assert "for simulated tensorrt 8.6" in capsys.readouterr().out


@pytest.mark.real_builder
def test_rtx_writes_a_plan_without_a_gpu(folder):
    assert build("model.onnx --profile x=1x3 --precision fp16 --tensorrt tensorrt_rtx") == 0
    assert (folder / "model.engine").read_bytes()[1:4] == b"trt"
