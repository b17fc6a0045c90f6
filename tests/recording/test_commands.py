"""`trtcompat run`, pytest and nox, each in a process of its own."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.recording.programs import model
from trtcompat.cli.main import main

pytestmark = [pytest.mark.simulated, pytest.mark.slow]

# TensorRT 8 lists this model's outputs as scaled, negated, best; later ones as they are declared.
MODEL = model(outputs=("negated", "scaled", "best"))
SCRIPT = """\
import numpy as np, pycuda.autoinit, pycuda.driver as cuda, tensorrt as trt
logger = trt.Logger()
builder = trt.Builder(logger)
network = builder.create_network({flags})
parser = trt.OnnxParser(network, logger)
parser.parse_from_file("model.onnx")
plan = builder.build_serialized_network(network, builder.create_builder_config())
engine = trt.Runtime(logger).deserialize_cuda_engine(plan)
context = engine.create_execution_context()
buffers = [cuda.to_device(np.float32(range(6))) for _ in range(4)]
context.execute_v2([int(buffer) for buffer in buffers])
print(cuda.from_device(buffers[1], 6, np.float32))
"""
SCORE = """\
import os, trtcompat
def score(n=1):
    with trtcompat.build("model.onnx") as engine:
        return engine.run({"x": [[n, 2, 3]] * 2})
"""


@pytest.fixture
def python(tmp_path):
    (tmp_path / "model.onnx").write_bytes(MODEL)
    (tmp_path / "scorer.py").write_text(SCORE)
    (tmp_path / "tmp").mkdir()

    def python(line, **files):
        for name, source in files.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        options = {"cwd": tmp_path, "env": {**os.environ, "PATH": path}, "text": True}
        options["env"]["TMPDIR"] = str(tmp_path / "tmp")
        return subprocess.run([sys.executable, "-m", *line.split()], capture_output=True, **options)

    return python


def test_the_shim_keeps_the_answers_and_a_careless_port_does_not(python, tmp_path):
    old, port = SCRIPT.format(flags=1), SCRIPT.format(flags=0)
    recorded = python("trtcompat run --simulate 8.5 --no-shim --record c.rec old.py", old=old)
    assert (recorded.returncode, "recorded 1 call" in recorded.stderr) == (0, True)
    shimmed = python("trtcompat run --simulate 11.4 --written-for 8 --compare c.rec old.py")
    assert (shimmed.returncode, shimmed.stdout) == (0, recorded.stdout), shimmed.stderr

    compare = "trtcompat run --simulate 11.4 --no-shim --compare c.rec"
    ported = python(f"{compare} port.py", port=port)
    assert ported.returncode == 1
    assert "port.py:11: call 1 differs from the recording: outputs swapped" in ported.stderr
    assert python(f"{compare} --allow order --json out.json port.py").returncode == 1
    difference = json.loads((tmp_path / "out.json").read_text())["difference"]
    assert (difference["cause"], difference["tensor"]) == ("integer-width", "best")


def test_threads_and_children_are_waited_for_and_recorded(python):
    script = """
        import atexit, multiprocessing, subprocess, sys, threading, time
        from scorer import score
        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=score, args=[2]).start()
            subprocess.run([sys.executable, "-c", "import scorer; scorer.score(3)"], check=True)
            threading.Timer(0.2, score, [4]).start()
            atexit.register(score, 5)
            sys.exit(7)
    """
    done = python("trtcompat run --simulate 11.4 --no-shim --record c.rec main.py", main=script)
    assert (done.returncode, "recorded 4 calls" in done.stderr) == (7, True), done.stderr


def test_the_file_is_whole_or_as_it_was_after_a_crash(python, tmp_path):
    run = "trtcompat run --simulate 11.4 --no-shim"
    raising = python(f"{run} --record c.rec main.py", main=f"{SCORE}score()\n1 / 0")
    assert (raising.returncode, "recorded 1 call" in raising.stderr) == (1, True)
    before = (tmp_path / "c.rec").read_bytes()
    killed = f"{SCORE}score(2)\nos.kill(os.getpid(), 9)"
    assert python(f"{run} --record c.rec main.py", main=killed).returncode
    assert (tmp_path / "c.rec").read_bytes() == before
    idle = python(f"{run} --compare c.rec main.py", main="")
    assert (idle.returncode, "nothing was compared" in idle.stderr) == (1, True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs files that have no name")
@pytest.mark.parametrize(
    ("command", "end"),
    [
        ("trtcompat run --simulate 11.4 --record c.rec test_it.py", "os.kill(os.getpid(), 9)"),
        ("trtcompat run --simulate 11.4 --record c.rec test_it.py", "os.kill(os.getpid(), 15)"),
        ("pytest --trtcompat=11.4 --trtcompat-record=calls", "os._exit(3)"),
    ],
)
def test_a_killed_run_leaves_none_of_the_users_data(python, tmp_path, command, end):
    script = f"{SCORE}def test_it(): score(), {end}\nif __name__ == '__main__': test_it()"
    assert python(command, test_it=script).returncode in (-9, -15, 3)
    assert [*tmp_path.glob("tmp/*"), *tmp_path.glob("**/*.rec*")] == []


def test_no_way_out_of_the_script_skips_the_verdict(python):
    run, leaving = "trtcompat run --simulate 11.4 --no-shim", SCORE + "score(%d)\nos._exit(0)"
    assert python(f"{run} --record c.rec main.py", main=leaving % 1).returncode == 0
    other = python(f"{run} --compare c.rec main.py", main=leaving % 2)
    assert (other.returncode, "inputs already differ" in other.stderr) == (1, True)
    replacing = "import os, sys; os.execv(sys.executable, [sys.executable, '-V'])"
    replaced = python(f"{run} --compare c.rec main.py", main=replacing)
    assert (replaced.returncode, "os.exec" in replaced.stderr) == (1, True)
    closing = python(f"{run} --compare c.rec main.py", main="import os; os.closerange(3, 99)")
    assert (closing.returncode, "closed all file descriptors" in closing.stderr) == (2, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--tolerance 0.1", "--tolerance goes with --compare"),
        ("--compare c.rec --max-calls 3", "--max-calls goes with --record"),
        ("--compare c.rec --json c.rec", "would replace the recording"),
        ("--compare c.rec --json main.py", "is not JSON"),
        ("--compare c.rec --json missing/out.json", "a folder that exists"),
        ("--record missing/c.rec", "a folder that exists"),
        ("--record main.py", "is not a recording"),
    ],
)
def test_bad_options_stop_the_run(tmp_path, monkeypatch, capsys, options, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "main.py").write_text("1 / 0")
    assert main(["run", "--no-shim", *options.split(), "main.py"]) == 2
    assert words in capsys.readouterr().err


TESTS = """
    import pytest, tensorrt
    from scorer import score

    @pytest.fixture(scope="session")
    def warm():
        score(0)

    def test_first(warm):
        score(1)

    def test_steady(warm):
        score(2)

    def test_drifting():
        score(int(tensorrt.__version__.split(".")[0]))

    def test_without_an_engine():
        pass
"""


def test_pytest_holds_each_test_to_its_own_recording(python):
    recorded = python("pytest --trtcompat=8.6 --trtcompat-record=calls", test_it=TESTS)
    assert (recorded.returncode, "calls: 4" in recorded.stdout) == (0, True), recorded.stdout
    compare = "pytest --trtcompat=11.4 --trtcompat-compare=calls"
    done = python(f"{compare} --deselect test_it.py::test_first")
    assert "1 failed, 2 passed" in done.stdout
    assert "scorer.py:4: call 1 differs from the recording: the inputs already" in done.stdout
    idle = python(f"{compare} -k without")
    assert (idle.returncode, "nothing was compared" in idle.stdout) == (1, True)


def test_a_test_that_the_simulator_cuts_short_is_no_evidence(python):
    tests = """
        import tensorrt
        from scorer import score
        def test_whole(): score()
        def test_cut():
            score(1)
            if tensorrt.__version__ < "8": tensorrt.IPluginCreatorV3One()
            score(2)
    """
    python("pytest --trtcompat=8.6 --trtcompat-record=whole", test_it=tests)
    assert "1 skipped" in python("pytest --trtcompat=11.4 --trtcompat-record=cut").stdout
    for version, folder in (("8.6", "cut"), ("11.4", "whole")):
        done = python(f"pytest --trtcompat={version} --trtcompat-compare={folder}")
        assert (done.returncode, "recorded: 1; tests that differ: 0" in done.stdout) == (0, True)


def test_the_shim_can_be_told_a_checked_in_plans_order(python, tmp_path):
    (tmp_path / "a.engine").write_bytes(b"ftrt" + bytes(60))
    script = SCRIPT.format(flags=1).replace("engine(plan)", "engine(open('a.engine', 'rb').read())")
    run = "pytest --trtcompat-plan=a.engine=model.onnx"
    tests = {"old": script, "test_it": "def test_it(): import old"}
    assert python(f"{run} --trtcompat=8.5 --trtcompat-record=calls", **tests).returncode == 0
    options = "--trtcompat=11.4 --trtcompat-shim=8 --trtcompat-compare=calls"
    done = python(f"{run} {options} --trtcompat-binding-order=model.onnx")
    assert done.returncode == 0, done.stdout


def test_the_matrix_shows_how_each_version_compares_with_its_baseline(python):
    pytest.importorskip("nox")
    noxfile = """
        from trtcompat.testing import nox_matrix
        nox_matrix(versions=["8.5", "8.6", "11.4"], providers=["pycuda"], baseline="8.6")
    """
    done = python("nox --no-venv --no-install -s simulated", noxfile=noxfile, test_it=TESTS)
    rows = {line.split()[1]: line for line in done.stdout.splitlines() if "passed;" in line}
    assert done.returncode == 1
    assert "4 passed; baseline of 4 calls" in rows["8.6"]
    assert "4 passed; 4 calls as the baseline" in rows["8.5"]
    assert "1 FAILED, 3 passed; 1 DIFFER from the baseline, 3 calls as" in rows["11.4"]
