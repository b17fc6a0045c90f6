import signal

import pytest

from tests.builder.models import perceptron
from trtcompat.builder import build_plan
from trtcompat.builder.progress import BuildProgress


@pytest.mark.simulated
def test_nothing_is_shown_off_a_terminal(library, capsys):
    build_plan(library, perceptron())
    assert "Building" not in capsys.readouterr().err


def test_the_bar_shows_the_models_name_as_text(library, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "[bold].onnx").write_bytes(perceptron())
    build_plan(library, "[bold].onnx", progress=True)
    assert "Building '[bold].onnx' in fp32" in capsys.readouterr().err


@pytest.mark.real_builder
@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_inside_a_callback_cancels_the_build(rtx, monkeypatch):
    steps = []
    monkeypatch.setattr(BuildProgress, "complete_step", lambda *step: steps.append(step))
    build_plan(rtx, perceptron())
    whole_build = len(steps)

    def press_ctrl_c(*step):
        steps.append(step)
        signal.raise_signal(signal.SIGINT)

    steps.clear()
    monkeypatch.setattr(BuildProgress, "complete_step", press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        build_plan(rtx, perceptron())
    assert len(steps) < whole_build
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
