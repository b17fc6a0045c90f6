import signal
import subprocess
import sys
import textwrap

import pytest

from trtcompat.cli.main import main

pytestmark = [pytest.mark.slow, pytest.mark.simulated]

OLD = (
    "import tensorrt as trt\ndef count(engine: trt.ICudaEngine):\n    return engine.num_bindings\n"
)


@pytest.fixture
def write(tmp_path):
    def write(name, source):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(source))

    return write


@pytest.fixture
def python(tmp_path):
    def python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return python


@pytest.fixture
def run(python):
    return lambda *arguments: python("-m", "trtcompat", "run", *arguments)


def outcome(done):
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("target", [["tool/main.py"], ["-m", "tool.main"], ["tool"]])
def test_a_script_sees_what_python_would_show_it(write, python, run, target):
    source = """
        import atexit, os, sys
        atexit.register(lambda: print(sys.modules["__main__"].__dict__ is globals()))
        print(sys.argv, __name__, __package__, os.path.abspath(sys.path[0]))
        sys.exit(7)
    """
    write("tool/main.py", source)
    write("tool/__main__.py", source)
    arguments = [*target, "--report", "-m", "--", "-h", "two words"]
    done = run("--written-for", "8", *arguments)
    assert done.returncode == 7
    assert outcome(done)[:2] == outcome(python(*arguments))[:2]


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("def fail():\n    1 / 0\nfail()", 1),
        ("def broken(:", 1),
        ("raise SystemExit('why')", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
    ],
)
def test_a_script_fails_as_under_python(write, python, run, tmp_path, source, status):
    write("main.py", source)
    script = str(tmp_path / "main.py")
    done = run("--written-for", "8", script)
    assert done.returncode == status
    assert outcome(done) == outcome(python(script))


def test_the_era_comes_from_the_local_modules_too(write, run):
    write("main.py", "def later():\n    from models import engine\n")
    write("models/engine.py", "from . import counting\n")
    write("models/counting.py", OLD)
    write("unused.py", "import tensorrt as trt\ntrt.infer.Profiler\n")
    (line,) = run("main.py").stderr.splitlines()
    assert "taking main.py as written for TensorRT 8, by `num_bindings` in models/" in line


def test_a_named_package_is_covered_and_another_is_not(write, run):
    write("site-packages/old.py", "import tensorrt\nprint(tensorrt.__version__)\n")
    write("site-packages/modern.py", "import tensorrt\nprint(tensorrt.__version__)\n")
    write("main.py", "import sys\nsys.path.append('site-packages')\nimport old, modern\n")
    done = run("--simulate", "11.4", "--written-for", "7.1", "--package", "old", "main.py")
    assert done.stdout.split() == ["7.1.0", "11.4.0.106"]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_have_the_shim_and_join_the_report(write, run, tmp_path, method):
    write(
        "main.py",
        f"""\
        import multiprocessing
        import tensorrt as trt

        def work():
            print(trt.__version__, trt.ResizeMode.__name__)

        if __name__ == "__main__":
            child = multiprocessing.get_context({method!r}).Process(target=work)
            child.start()
            child.join()
            trt.BuilderFlag.FP16
        """,
    )
    done = run("--simulate", "11.4", "--report", "main.py")
    assert done.stdout == "8.6.1 InterpolationMode\n", done.stderr
    rows = [line for line in done.stderr.splitlines() if "` was removed in" in line]
    assert len(rows) == 2, done.stderr
    first, second = rows
    assert first.startswith(f"{tmp_path / 'main.py'}:5: `trt.ResizeMode` was removed")
    assert "InterpolationMode" in first
    assert second.startswith(f"{tmp_path / 'main.py'}:11: `BuilderFlag.FP16`")


def test_a_spawned_child_can_return_the_scripts_own_class(write, run):
    write(
        "main.py",
        """\
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        class Detection:
            pass

        if __name__ == "__main__":
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(type(pool.submit(Detection).result()) is Detection)
        """,
    )
    done = run("--written-for", "8", "main.py")
    assert done.stdout == "True\n", done.stderr


def test_the_report_waits_for_a_child_that_was_not_joined(write, run):
    write(
        "main.py",
        """\
        import multiprocessing
        import tensorrt as trt

        def work():
            trt.ResizeMode

        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=work).start()
        """,
    )
    assert "`trt.ResizeMode`" in run("--simulate", "11.4", "--report", "main.py").stderr


@pytest.mark.parametrize(
    ("expression", "era"),
    [("trt.Builder(trt.Logger()).fp16_mode", 7), ("trt.infer", 4), ("trt.Buidler", None)],
)
def test_a_name_older_than_the_era_comes_with_the_cure(write, run, expression, era):
    write("main.py", f"import tensorrt as trt\n{expression}\n")
    done = run("--simulate", "11.4", "--written-for", "8", "main.py")
    assert done.returncode == 1
    assert (f"--written-for {era}" if era else "AttributeError") in done.stderr.splitlines()[-1]


@pytest.mark.real_builder
def test_the_cure_is_found_for_a_class_whose_name_python_cuts_short(write, run):
    write(
        "main.py", "import tensorrt as trt\ntrt.Builder(trt.Logger()).create_network().add_pooling"
    )
    assert "--written-for 8" in run("--written-for", "10", "main.py").stderr.splitlines()[-1]


def test_the_report_leaves_out_names_that_were_only_swept_up(write, run):
    write("main.py", "from tensorrt import *\nprint(SliceMode)\n")
    stderr = run("--simulate", "11.4", "--written-for", "8", "--report", "main.py").stderr
    assert "names that this run used (1)" in stderr
    assert "`trt.SliceMode`" in stderr


def test_a_missing_tensorrt_comes_with_the_cure(write, run):
    write("main.py", "import sys\nsys.modules['tensorrt'] = None\nimport tensorrt\n")
    done = run("main.py")
    assert done.returncode == 1
    assert "trtcompat[tensorrt]" in done.stderr.splitlines()[-1]


def test_no_shim_leaves_tensorrt_as_it_is(write, run):
    write("main.py", "import tensorrt as trt\ntrt.ResizeMode\n")
    done = run("--simulate", "11.4", "--no-shim", "main.py")
    assert done.returncode == 1
    assert "AttributeError" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name a script"),
        (["-m"], "Name a script"),
        (["missing.py"], "there is no such file"),
        (["--written-for", "80", __file__], "major version from 3 to 11"),
        (["--no-shim", "--report", __file__], "cannot go with"),
        (["--binding-order", "x,x", __file__], "names a tensor twice"),
    ],
)
def test_a_bad_command_line_is_explained(arguments, cause, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert main(["run", *arguments]) == 2
    assert cause in capsys.readouterr().err


SHOW = "import tensorrt as trt; print(trt.__version__, hasattr(trt.ICudaEngine, 'num_bindings'))"


def test_code_runs_as_under_python(python, run):
    arguments = ["-c", "import sys; print(sys.argv, __name__, repr(sys.path[0]))", "-m", "x"]
    assert outcome(run("--written-for", "8", *arguments)) == outcome(python(*arguments))


def test_a_console_script_covers_the_current_project(write, run):
    write("test_old.py", "def test():\n    import tensorrt\n    assert tensorrt.__version__ < '9'")
    done = run("--simulate", "11.4", "pytest", "-q", "-p", "no:cacheprovider")
    assert done.returncode == 0, done.stdout
    assert "1 passed" in done.stdout


def test_a_subprocess_inherits_the_shim_and_the_simulator(write, run):
    write("main.py", f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {SHOW!r}])")
    assert run("--simulate", "11.4", "--written-for", "7.1", "main.py").stdout == "7.1.0 True\n"


def test_a_childs_own_choice_wins_over_the_inherited_one(write, run):
    write("own.py", f"import trtcompat; trtcompat.install('7.1'); {SHOW}")
    write("plain.py", SHOW)
    write(
        "main.py",
        """\
        import subprocess, sys
        subprocess.run([sys.executable, "own.py"])
        subprocess.run([sys.executable, "-m", "trtcompat", "run", "--no-shim", "plain.py"])
        """,
    )
    done = run("--simulate", "11.4", "--written-for", "8", "main.py")
    assert done.stdout == "7.1.0 True\n11.4.0.106 False\n", done.stderr


def test_children_inherit_a_call_of_install_until_it_is_undone(write, run):
    write("app/worker.py", SHOW)
    write("other.py", SHOW)
    write(
        "app/main.py",
        """\
        import os, subprocess, sys, trtcompat
        before = dict(os.environ)
        trtcompat.install("7.1")
        os.environ["TRTCOMPAT_WRITTEN_FOR"] = "8.2"
        subprocess.run([sys.executable, "app/worker.py"])
        del os.environ["TRTCOMPAT_WRITTEN_FOR"]
        subprocess.run([sys.executable, "other.py"])
        trtcompat.uninstall()
        assert os.environ == before
        """,
    )
    done = run("--simulate", "11.4", "--no-shim", "app/main.py")
    assert (done.returncode, done.stdout) == (0, "7.1.0 True\n11.4.0.106 True\n"), done.stderr


def test_a_child_in_a_project_of_several_versions_gets_its_own(write, run):
    write("main.py", "import subprocess, sys\nsubprocess.run([sys.executable, 'new.py'])")
    write("old.py", OLD)
    write("new.py", f"{SHOW}; trt.int64")
    assert run("--simulate", "11.4", "main.py").stdout == "10.16.1.11 False\n"


def test_the_variable_covers_code_from_anywhere(write, python, tmp_path, monkeypatch):
    write("models/1/model.py", SHOW)
    write("models/setup.py", "")
    write("server/setup.py", "")
    monkeypatch.setenv("TRTCOMPAT_WRITTEN_FOR", "8.2")
    code = (
        "import os, sys, trtcompat.startup, trtcompat.testing; trtcompat.startup.arm()\n"
        "sys.path.append(os.path.abspath('models/1')); os.chdir('server')\n"
        "with trtcompat.testing.simulate('11.4'): import model"
    )
    assert python("-c", code).stdout == "8.2.0 True\n"


def test_a_file_that_hides_tensorrt_is_named(write, run):
    write("tensorrt.py", "")
    assert "which hides the TensorRT package" in run("tensorrt.py").stderr
