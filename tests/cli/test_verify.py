import numpy as np
import pytest

from tests.support.models import T, efficient_nms, node, onnx_model
from trtcompat.cli.main import main


def scaled(factors):
    """y = sigmoid(x) times a factor for each row"""
    shape = [1, len(factors), 50]
    nodes = [node("Sigmoid", ["x"], ["s"]), node("Mul", ["s", "k"], ["y"])]
    ends = [[(name, T.FLOAT, shape)] for name in "xy"]
    return onnx_model(nodes, *ends, k=np.float32(factors).reshape(1, -1, 1))


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("built", "reference", "status", "words"),
    [
        ([640] * 4 + [1] * 80, [640] * 4 + [1] * 80, 0, "ok"),
        ([640] * 4 + [0] * 80, [640] * 4 + [1] * 80, 1, "in [:, 4:84, :]"),
        ([np.nan], [np.nan], 1, "all NaN"),
    ],
)
def test_every_part_is_judged(tmp_path, capsys, built, reference, status, words):
    simulate = ["--simulate", "11.4"]
    (tmp_path / "built.onnx").write_bytes(scaled(built))
    (tmp_path / "reference.onnx").write_bytes(scaled(reference))
    assert main(["build", str(tmp_path / "built.onnx"), *simulate]) == 0
    paths = [str(tmp_path / name) for name in ("built.engine", "reference.onnx")]
    assert main(["verify", *paths, *simulate]) == status
    assert words in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.simulated
def test_a_model_with_a_stock_plugin_is_verified(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nms.onnx").write_bytes(efficient_nms())
    assert main(["build", "nms.onnx", "--simulate", "11.4"]) == 0
    assert main(["verify", "nms.engine", "nms.onnx", "--simulate", "11.4"]) == 0
