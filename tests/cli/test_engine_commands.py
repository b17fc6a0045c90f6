"""infer, inspect, verify, bench and doctor, each on a plan that `build` wrote."""

import json
import sys

import numpy as np
import pytest

from tests.support import models
from tests.support.models import T
from trtcompat.cli.array_files import read_arrays
from trtcompat.cli.main import main
from trtcompat.errors import InputError


@pytest.fixture
def command(request, tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and returns its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    simulate = [] if request.config.getoption("gpu") else ["--simulate", "11.4"]

    def run(line):
        status = main([*line.split(), *simulate])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def linear(command, tmp_path):
    (tmp_path / "model.onnx").write_bytes(models.linear())
    assert command("build model.onnx --profile x=1x3:4x3:8x3")[0] == 0


def test_infer_reads_and_writes_both_formats(command, linear):
    np.save("x.npy", [[1.0, 1, 2]])
    np.savez("x.npz", x=np.array([[2, 1, 2]], np.float32))
    assert command("infer model.engine x.npy -o y.npz")[0] == 0
    assert command("infer model.engine x.npz -o y.npy")[0] == 0
    with np.load("y.npz") as archive:
        assert archive["y"].tolist() == [[3, -1]]
    assert np.load("y.npy").tolist() == [[4, -1]]
    for line, message in [
        ("infer model.engine x.npy -o x.npy", "would replace the input"),
        ("infer model.engine x.npy -o model.engine", "would replace the plan"),
        ("bench model.engine --shape x=99999999x99999", "the engine takes (1, 3) to (8, 3)"),
        ("infer model.engine x.npy -o y.txt", "Name a .npz file"),
        ("infer model.engine y.npz", "Unknown input 'y'"),
        ("infer model.onnx x.npy", "ONNX model, not a plan"),
    ]:
        status, text = command(line)
        assert (status, message in text) == (2, True)


def test_any_damage_to_an_archive_gets_a_message(tmp_path):
    path = tmp_path / "x.npz"
    np.savez_compressed(path, np.arange(12))
    whole, outcomes = path.read_bytes(), set()
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + b"\xff" + whole[place + 1 :])
        try:
            outcomes.add(type(read_arrays(path)))
        except InputError:
            outcomes.add(InputError)
    assert {np.ndarray, InputError} <= outcomes


def test_tensor_names_stay_text(command, tmp_path):
    nodes = [models.node("Relu", ["[red]x[/]"], ["file"])]
    model = models.onnx_model(nodes, [("[red]x[/]", T.FLOAT, [2])], [("file", T.FLOAT, [2])])
    (tmp_path / "odd.onnx").write_bytes(model)
    np.save("x.npy", [-1.0, 2.0])
    command("build odd.onnx")
    assert "[red]x[/]" in command("inspect odd.engine")[1]
    command("infer odd.engine x.npy -o y.npz")
    with np.load("y.npz") as archive:
        assert archive["file"].tolist() == [0, 2]


def test_inspect(command, linear):
    assert "(8, 3)" in command("inspect model.engine")[1]
    report, _ = json.JSONDecoder().raw_decode(command("inspect model.engine --format json")[1])
    assert report == {
        "inputs": [{"name": "x", "dtype": "float32", "shape": [-1, 3]}],
        "outputs": [{"name": "y", "dtype": "float32", "shape": [-1, 2]}],
        "profiles": [{"x": [[1, 3], [4, 3], [8, 3]]}],
        "metadata": {},
    }


def test_verify(command, linear, tmp_path):
    assert command("verify model.engine model.onnx --shape x=7x3")[0] == 0
    other = models.onnx_model(
        [models.node("MatMul", ["x", "w"], ["y"])],
        [("x", T.FLOAT, ["n", 3])],
        [("y", T.FLOAT, ["n", 2])],
        w=np.array([[1, 0], [0, 1], [1, -1]], np.float32) * 1.1,
    )
    (tmp_path / "other.onnx").write_bytes(other)
    status, text = command("verify model.engine other.onnx")
    assert (status, "over the tolerance of 0.01" in text) == (1, True)
    assert command("verify model.engine other.onnx --tolerance 0.1")[0] == 0
    assert command("verify model.engine absent.onnx")[0] == 2


def test_bench(command, linear):
    status, text = command("bench model.engine --seconds 0.01 --layers --format json")
    report, _ = json.JSONDecoder().raw_decode(text)
    assert (status, report["shapes"]) == (0, {"x": [4, 3]})
    assert min(*report["latency_ms"].values(), *report["calls_per_second"].values()) > 0
    assert report["layer_ms"]
    assert "calls/s" in command("bench model.engine --seconds 0")[1]


def test_doctor_names_what_it_would_use(command):
    status, text = command("doctor --memory pycuda")
    assert status == 0
    assert all(part in text for part in ("tensors API", "through pycuda", "No problem found"))


def test_doctor_says_what_to_install(monkeypatch, capsys):
    for name in ("tensorrt", "tensorrt_rtx", "tensorrt_lean", "pycuda.driver"):
        monkeypatch.setitem(sys.modules, name, None)
    for name in ("cuda.bindings.driver", "cuda.cuda"):
        monkeypatch.setitem(sys.modules, name, None)
    assert main(["doctor"]) == 1
    text = capsys.readouterr().out
    assert 'pip install "trtcompat[tensorrt]"' in text
    assert 'pip install "trtcompat[cuda13]"' in text
