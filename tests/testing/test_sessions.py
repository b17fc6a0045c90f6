"""`nox_matrix` in a user's noxfile. nox runs it in this environment, and installs nothing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.simulated, pytest.mark.slow]

NOXFILE = """
from trtcompat.testing import nox_matrix, sessions
sessions.why_no_gpu = lambda: "no GPU"
nox_matrix(versions=["11.4"], providers=["pycuda"], args=["-p", "trtcompat.testing.pytest_plugin"])
"""


@pytest.fixture
def run_nox(tmp_path):
    pytest.importorskip("nox")

    def run(test, *options):
        """The exit status, what nox said, and the summary for CI."""
        (tmp_path / "noxfile.py").write_text(NOXFILE)
        (tmp_path / "test_it.py").write_text(f"import os, pytest\ndef test_it(): {test}\n")
        environment = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "GITHUB_STEP_SUMMARY": str(tmp_path / "step.md"),
        }
        command = [sys.executable, "-m", "nox", "--no-venv", "--no-install", *options]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.returncode, done.stderr, (tmp_path / "step.md").read_text()

    return run


def test_a_run_ends_with_the_table_and_a_missing_gpu_is_a_skip(run_nox):
    status, said, table = run_nox("assert True")
    assert status == 0
    assert f"simulated | py3.{sys.version_info[1]}: 1 passed |" in table
    assert f"real GPU | py3.{sys.version_info[1]}: skipped |" in table
    assert "Skipped (real GPU): no GPU." in table
    assert "-trt11.4-pycuda): skipped" in said


@pytest.mark.parametrize(
    ("test", "status", "words"),
    [
        ("assert False", 1, "1 FAILED"),
        ("os._exit(3)", 1, "FAILED (pytest's exit status)"),
        ("pytest.skip()", 0, "every test was skipped"),
    ],
)
def test_only_a_passed_test_counts_as_one(run_nox, test, status, words):
    actual, _, table = run_nox(test, "-s", "simulated")
    assert (actual, words in table, "passed" in table) == (status, True, False)
