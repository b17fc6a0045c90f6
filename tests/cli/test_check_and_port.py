import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.port.support import LOADED, PARSED
from trtcompat.cli.main import main
from trtcompat.port import batch, rules

pytestmark = pytest.mark.simulated

OLD = LOADED + "count = engine.num_bindings  # [bold]\n"
NEW = OLD.replace("num_bindings", "num_io_tensors")
HALF = LOADED + "flag = trt.BuilderFlag.FP16\n"
UFF = LOADED + "parser = trt.UffParser()\n"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Write files into a fresh working folder, run a command, and return (status, out, err)."""
    monkeypatch.chdir(tmp_path)

    def run(command, files=()):
        for name, text in dict(files).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        return (main(command.split()), *capsys.readouterr())

    return run


def paths_in(output):
    return [found["path"] for found in json.loads(output)]


def test_text_shows_the_line_the_cure_and_a_verdict_for_each_file(cli):
    files = {"a.py": OLD, "b.py": NEW, "c.py": HALF, "d.py": UFF, "e.py": "x = 1\n"}
    status, out, _ = cli("check .", files)
    assert status == 1
    assert out.splitlines()[:5] == [
        "a.py:9:16: TRT102 [*] `ICudaEngine.num_bindings` was removed in TensorRT 10",
        "  |",
        "9 | count = engine.num_bindings  # [bold]",
        "  |                ^^^^^^^^^^^^",
        "  = help: Use `num_io_tensors`. "
        "Tensors are no longer repeated for each optimization profile.",
    ]
    assert out.splitlines()[-6:] == [
        "a.py: portable (1 fixable)",
        "b.py: fine",
        "c.py: needs the shim (1 for the shim)",
        "d.py: needs a person (1 by hand)",
        "3 findings in 5 files.",
        "[*] 1 fixable with `trtcompat port`.",
    ]


def test_guarded_use_is_a_note_and_no_finding(cli):
    code = NEW + "if hasattr(engine, 'num_bindings'):\n    count = engine.num_bindings\n"
    status, out, _ = cli("check a.py", {"a.py": code})
    assert status == 0
    assert out.splitlines() == [
        "a.py:11:20: TRT102 note: `ICudaEngine.num_bindings` is kept from the target by the "
        "script's own test",
        "a.py: fine",
        "0 findings in 1 file.",
    ]
    assert "[handled]" in cli("check --show-handled a.py")[1]
    assert cli("check --format json a.py")[:2] == (0, "[]\n")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["check", "check --format json", "port --diff"])
def test_reader_that_leaves_causes_no_complaint(tmp_path, command):
    (tmp_path / "a.py").write_text(OLD)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        done = subprocess.run(
            [sys.executable, "-m", "trtcompat", *command.split(), str(tmp_path)],
            stdout=closed,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONUNBUFFERED": ""},
            check=False,
        )
    assert done.returncode == 2
    assert b"Error" not in done.stderr


def test_json(cli):
    (found,) = json.loads(cli("check --format json a.py", {"a.py": OLD})[1])
    assert "num_io_tensors" in found.pop("message")
    assert found == {
        "path": "a.py",
        "line": 9,
        "column": 16,
        "code": "TRT102",
        "name": "ICudaEngine.num_bindings",
        "fixable": True,
        "rule": "binding-lookup",
        "remedy": "port",
        "cell": None,
    }
    assert cli("check --format json b.py", {"b.py": NEW})[:2] == (0, "[]\n")


def test_github_and_sarif_escape_the_path(cli):
    github = cli("check --format github .", {"a,%:.py": OLD})[1]
    assert github.startswith("::error title=trtcompat (TRT102),file=a%2C%25%3A.py,line=9,col=16,")
    (run,) = json.loads(cli("check --format sarif .")[1])["runs"]
    (result,) = run["results"]
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%2C%25%3A.py"},
        "region": {"startLine": 9, "startColumn": 16, "endColumn": 28},
    }


def test_port_then_check_is_clean(cli):
    status, out, _ = cli("port .", {"a.py": OLD, "c.py": HALF})
    assert (status, Path("a.py").read_text()) == (0, NEW)
    assert "+ trtcompat.install(written_for=8)  # for BuilderFlag.FP16" in out
    assert "Plans have to be rebuilt" in out
    assert "--compare calls.rec" in out
    status, out, _ = cli("check .")
    assert status == 0
    assert "c.py: needs the shim (installed)" in out


def test_port_says_what_is_left(cli):
    status, out, _ = cli("port a.py", {"a.py": UFF})
    assert status == 1
    assert "a.py:9:14: TRT100 [by hand] `trt.UffParser`" in out


def test_notes_point_into_the_ported_file(cli):
    code = LOADED + "engine.get_binding_index('x')\nshape = engine.get_profile_shape_input(0, 0)\n"
    line = re.search(r"a\.py:(\d+):\d+: TRT101", cli("port a.py", {"a.py": code})[1])[1]
    assert Path("a.py").read_text().splitlines()[int(line) - 1].startswith("shape = ")


def test_diff_is_a_patch_and_writes_nothing(cli):
    _, out, err = cli("port --diff a.py", {"a.py": OLD})
    assert out.startswith("--- a.py\n+++ a.py\n@@")
    assert out.endswith("+count = engine.num_io_tensors  # [bold]\n")
    assert "Would change 1 of 1 file." in err
    assert Path("a.py").read_text() == OLD


def test_explicit_batch_stays_when_another_file_brings_the_shim(cli):
    cli("port .", {"common.py": PARSED, "main.py": "import common\n" + HALF})
    assert "EXPLICIT_BATCH" in Path("common.py").read_text()
    cli("port alone.py other.py", {"alone.py": PARSED, "other.py": OLD})
    assert "EXPLICIT_BATCH" not in Path("alone.py").read_text()


def test_bad_file_is_named_and_the_rest_go_on(cli):
    status, _, err = cli("port .", {"a.py": "print 'tensorrt'\n", "b.py": OLD})
    assert (status, Path("b.py").read_text()) == (2, NEW)
    assert "error: a.py does not parse" in err


def test_bad_file_without_tensorrt_fails_only_when_named(cli):
    status, _, err = cli("check .", {"a.py": "print 'hello'\n"})
    assert status == 0
    assert "skipped: a.py" in err
    assert cli("check a.py")[0] == 2


def test_missing_path_stops_everything(cli):
    status, _, err = cli("port a.py typo.py", {"a.py": OLD})
    assert (status, Path("a.py").read_text()) == (2, OLD)
    assert "'typo.py'" in err


def test_ignored_files_and_environments_are_left_out(cli):
    scripts = [
        "src/a.py",
        "src/gen_a.py",
        "src/gen_kept.py",
        "out/b.py",
        "env/lib/c.py",
        "old/d.py",
    ]
    files = {
        **dict.fromkeys(scripts, OLD),
        ".git/HEAD": "",
        ".gitignore": "/out\ngen_*\n",
        "src/.gitignore": "!gen_kept.py\n",
        "env/pyvenv.cfg": "",
        "pyproject.toml": "[tool.trtcompat]\nexclude = ['old/']\n",
    }
    kept = ["src/a.py", "src/gen_kept.py"]
    assert paths_in(cli("check --format json .", files)[1]) == kept
    assert paths_in(cli("check --format json src src/a.py old/d.py")[1]) == kept
    assert paths_in(cli("check --format json out")[1]) == ["out/b.py"]


def test_settings_come_from_the_nearest_project_and_yield_to_options(cli):
    settings = "[tool.trtcompat]\ntarget = 10\nignore = ['binding-lookup']\n"
    files = {"p/pyproject.toml": settings, "p/src/a.py": OLD + "trt.BuilderFlag.FP16\n"}
    assert cli("check p", files)[0] == 0
    assert cli("check --target 11 p")[0] == 1
    assert cli("check --target 11 --ignore TRT101,TRT100 p")[0] == 0


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("traget = 10", "Did you mean 'target'?"),
        ("target = 9", "Choose from 10, 11"),
        ("ignore = 'TRT101'", "must be a list of strings"),
        ("ignore = ['TRT999']", "names no rule"),
        ("target = ", "is not valid TOML"),
    ],
)
def test_bad_settings_are_explained(cli, line, complaint):
    status, _, err = cli("check .", {"pyproject.toml": f"[tool.trtcompat]\n{line}\n", "a.py": OLD})
    assert status == 2
    assert "pyproject.toml" in err
    assert complaint in err


def test_several_processes_give_the_same_report(cli, monkeypatch):
    alone = cli("check --format json .", {f"{n}.py": OLD for n in range(9)})
    monkeypatch.setattr(batch, "_FILES_PER_WORKER", 2)
    monkeypatch.setattr(batch, "_usable_cores", lambda: 2)
    assert cli("check --format json .") == alone


def test_docs_describe_every_rule():
    page = (Path(__file__).parents[2] / "docs" / "rules.md").read_text("utf-8")
    described = re.findall(r"(?m)^### (TRT\d+) (\S+)$", page)
    assert described == [(rule.code, rule.name) for rule in rules.all_rules()]


@pytest.mark.slow
@pytest.mark.parametrize(("target", "version"), [(10, "10.16"), (11, "11.4")])
@pytest.mark.parametrize("era", [7, 8])
def test_ported_examples_run_by_themselves(cli, era, target, version):
    examples = Path(__file__).parents[2] / "examples"
    script = f"tensorrt{era}.py"
    files = {name: (examples / name).read_text("utf-8") for name in (script, "colour_model.py")}
    assert cli(f"port --target {target} {script}", files)[0] == 0
    assert cli(f"check --target {target} {script}")[0] == 0
    command = [sys.executable, "-m", "trtcompat", "run", "--no-shim", "--simulate", version, script]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.splitlines()[-2:] == ["blue 0.91", "red 0.91"]
