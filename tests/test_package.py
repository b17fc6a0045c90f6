"""What users install, tried from another folder. `nox -s package` runs these."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path, PureWindowsPath

import pytest

import trtcompat

ROOT = Path(__file__).parents[1]
WINDOWS_FORBIDS = re.compile(r'[<>:"|?*\\]|[. ]$|^(aux|con|nul|prn|com\d|lpt\d)(\.|$)', re.I)

pytestmark = pytest.mark.skipif(
    not os.environ.get("TRTCOMPAT_TEST_PACKAGE"), reason="installs packages; see nox -s package"
)


def run(*command, cwd=ROOT, status=0, **variables):
    environment = {**os.environ, "GITHUB_STEP_SUMMARY": "", "NO_COLOR": "1", **variables}
    for inherited in ("PYTHONPATH", "VIRTUAL_ENV", "UV_PYTHON"):
        environment.pop(inherited, None)
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", "--quiet", *arguments)


class Environment:
    """A virtual environment, in a folder with a space and an accent as Windows homes have."""

    def __init__(self, factory, *requirements):
        self.folder = factory.mktemp("user") / "Zoë Smith"
        uv("venv", "--python", sys.executable, self.folder / "venv")
        self.scripts = self.folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
        self.python = shutil.which("python", path=self.scripts)
        uv("pip", "install", "--python", self.python, *requirements)

    def run(self, program, *arguments, cwd=None, **options):
        path = f"{self.scripts}{os.pathsep}{os.environ['PATH']}"
        return run(self.scripts / program, *arguments, cwd=cwd or self.folder, PATH=path, **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


@pytest.fixture(scope="module")
def environment(tmp_path_factory, built):
    return Environment(tmp_path_factory, f"{built['wheel']}[onnx,nox]", "uv")


def test_the_wheel_holds_the_whole_package_and_nothing_else(built):
    with zipfile.ZipFile(built["wheel"]) as wheel:
        names = wheel.namelist()
    files = (path for path in (ROOT / "trtcompat").rglob("*") if path.is_file())
    sources = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    sources = {name.replace("trtcompat/startup/trtcompat.pth", "trtcompat.pth") for name in sources}
    assert {name for name in names if ".dist-info/" not in name} == sources
    assert "trtcompat/py.typed" in names
    assert any(name.endswith("/LICENSE") for name in names)


def test_the_wheel_can_be_unpacked_on_windows(built):
    with zipfile.ZipFile(built["wheel"]) as wheel:
        paths = [PureWindowsPath(name) for name in wheel.namelist()]
    assert [part for path in paths for part in path.parts if WINDOWS_FORBIDS.search(part)] == []
    assert len(set(paths)) == len(paths)  # they compare without case
    assert max(len(str(path)) for path in paths) < 100  # of the 260 that a path may have


def test_a_missing_extra_gives_its_install_command(tmp_path_factory, built):
    bare = Environment(tmp_path_factory, built["wheel"])
    shutil.copy(ROOT / "examples" / "project" / "scorer.py", bare.folder)
    assert "get_binding_shape" in bare.run("trtcompat", "check", "scorer.py", status=1)
    for extra, statement in {
        "onnx": "trtcompat.testing.simulate('11.4').__enter__()",
        "nox": "trtcompat.testing.nox_matrix()",
        "tensorrt": "trtcompat.load(b'ftrt')",
    }.items():
        said = bare.run("python", "-c", f"import trtcompat; {statement}", status=1)
        assert f'pip install "trtcompat[{extra}]"' in said


def test_the_variable_reaches_any_process_and_costs_nothing_unset(environment):
    code = "import sys; print([name for name in sys.modules if 'trtcompat' in name])"
    assert environment.run("python", "-c", code).strip() == "[]"
    assert "trtcompat.startup" in environment.run("python", "-c", code, TRTCOMPAT_WRITTEN_FOR="8")


def test_the_example_project_needs_the_shim_or_a_port_on_11(environment):
    project = shutil.copytree(ROOT / "examples" / "project", environment.folder / "project")

    def table(*arguments, **options):
        environment.run("nox", "-R", "-s", "simulated", *arguments, cwd=project, **options)
        text = (project / ".nox" / "trtcompat-summary.md").read_text(encoding="utf-8")
        return dict(re.findall(r"\| ([\d.]+) \| simulated \| py[\d.]+: (.*) \|", text))

    passed, failed = "2 passed, 1 skipped", "2 FAILED, 1 skipped"
    assert table(status=1) == {"8.6": passed, "11.4": failed}
    assert table("-t", "11.4", SHIM="8") == {"11.4": passed}
    environment.run("trtcompat", "port", ".", cwd=project)
    assert table("-t", "11.4") == {"11.4": passed}
    assert table("-t", "8.6", SHIM="11") == {"8.6": passed}


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_pip_installs_it_and_an_old_script_runs(environment, built, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a Git checkout")
    pip = sys.executable, "-m", "pip", "--python", environment.python, "install", "--quiet"
    run(*pip, "--no-deps", "--force-reinstall", built.get(source, f"git+{ROOT.as_uri()}"))
    where = environment.run("python", "-c", "import trtcompat; print(trtcompat.__file__)")
    assert "site-packages" in where
    assert trtcompat.__version__ in environment.run("trtcompat", "--version")
    examples = shutil.copytree(ROOT / "examples", environment.folder / source)
    said = environment.run("trtcompat", "run", "--simulate", "11.4", examples / "tensorrt8.py")
    assert "TensorRT 11.4 is simulated" in said
