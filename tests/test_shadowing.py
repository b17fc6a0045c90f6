import pytest

from trtcompat.backends.shadowing import explain_hiding_file
from trtcompat.cli.main import main

SCRIPT = "import tensorrt as trt\n\ndef load() -> trt.ICudaEngine: ...\nraise SystemExit('ran')\n"


def write(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)


@pytest.mark.parametrize("name", ["tensorrt.py", "tensorrt/__init__.py"])
def test_doctor_names_the_file_without_running_it(tmp_path, monkeypatch, capsys, name):
    write(tmp_path, name, SCRIPT)
    monkeypatch.chdir(tmp_path)
    assert main(["doctor", "--simulate", "11.4"]) == 1
    assert f"{name.partition('/')[0]}', which hides the TensorRT" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tensorrt/build.py", SCRIPT),
        ("tensorrt/__init__.py", "from .tensorrt import *"),
        ("tensorrt/__init__.py", "from tensorrt_bindings import *"),
        ("tensorrt.py", "from tensorrt_rtx import *"),
    ],
)
def test_a_plain_folder_and_tensorrt_itself_hide_nothing(tmp_path, name, text):
    write(tmp_path, name, text)
    assert explain_hiding_file([str(tmp_path)]) == ""


def test_a_file_that_comes_after_tensorrt_hides_nothing(tmp_path):
    write(tmp_path, "site/tensorrt/__init__.py", "from tensorrt_bindings import *")
    write(tmp_path, "project/tensorrt.py", SCRIPT)
    folders = [str(tmp_path / "site"), str(tmp_path / "project")]
    assert explain_hiding_file(folders) == ""
    assert "project" in explain_hiding_file(folders[::-1])
