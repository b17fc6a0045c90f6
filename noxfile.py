"""Every check of the project. Plain `nox` runs a cross-section; `nox --list` shows them all."""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))

from tests.real_bindings import wheels
from trtcompat.catalog.releases import RELEASES
from trtcompat.testing import matrix, nox_matrix, sessions

TEST_TOOLS = ["pytest", "pytest-timeout", "pytest-xdist", "hypothesis"]
LINTERS = ["ruff~=0.17.8", "import-linter~=2.18"]
MYPY = "mypy~=2.5"
PARALLEL = ["-q", "-n", "2", "--timeout=300"]
REAL_CUDA_TESTS = "tests/testing/test_real_cuda.py"
RAY_TESTS = "tests/test_ray_example.py"
# These have sessions of their own.
ELSEWHERE = [
    "tests/conformance",
    "tests/real_bindings",
    "tests/test_package.py",
    RAY_TESTS,
    REAL_CUDA_TESTS,
]
TORCH_TESTS = ["tests/testing/test_torch_cuda.py", "tests/conformance/test_torch.py"]
# On Linux, any other requirement brings in gigabytes of CUDA.
CPU_TORCH = "torch==2.13.0+cpu" if sys.platform == "linux" else "torch==2.13.0"
CUDA_PYTHON = "3.11"  # every release of cuda-python has a wheel for it
CUDA_EXTRAS = [provider.extra for provider in matrix.PROVIDERS.values() if provider.cuda_python]


def is_installed(python):
    command = shutil.which(f"python{python}")
    # pyenv has shims that are found and then fail.
    return bool(command) and not subprocess.run([command, "-V"], capture_output=True).returncode


CURRENT = "{}.{}".format(*sys.version_info)
INSTALLED = [python for python in matrix.PYTHONS if python == CURRENT or is_installed(python)]
INSTALLED = INSTALLED or [matrix.PYTHONS[-1]]
OLDEST = matrix.PYTHONS[0]

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
nox.options.default_venv_backend = sessions.BACKEND


def run_the_rest(session):
    selection = session.posargs or [f"--ignore={path}" for path in ELSEWHERE]
    session.run("pytest", *PARALLEL, "-m", "not real_builder", *selection)


def run_linters(session):
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports", "--no-cache")
    session.run("python", "-m", "tests.import_cycles")


@nox.session
def quick(session):
    """The linters, mypy and the quick tests. Pass -R to keep the environment."""
    session.install(*LINTERS, MYPY, *TEST_TOOLS, "-e", ".[onnx,nox]")
    run_linters(session)
    session.run("mypy")
    session.run("pytest", *PARALLEL, "--quick", *session.posargs)


@nox.session
def lint(session):
    """Check the style, and which modules import which."""
    session.install(*LINTERS)
    run_linters(session)


@nox.session
def types(session):
    """Check the types, strictly."""
    session.install(MYPY, "pytest", "-e", ".[onnx,nox]")
    session.run("mypy")


@nox.session
def docs(session):
    """Build the manual into site/. The tests run its samples."""
    session.install("mkdocs>=1.6,<2", "mkdocstrings-python~=2.0", "-e", ".[nox]")
    session.run("mkdocs", "build", "--strict")


@nox.session(python=matrix.PYTHONS)
def tests(session):
    """Run the tests that need neither a real TensorRT nor a place in the matrix."""
    session.install(*TEST_TOOLS, "-e", ".[onnx,nox]")
    run_the_rest(session)


@nox.session
@nox.parametrize(
    "python,floors",
    [
        nox.param(OLDEST, [], id="numpy1"),
        nox.param(
            "3.10",
            ["numpy>=2", "onnx>=1.17", "onnxruntime>=1.19", "ml_dtypes>=0.4"],
            id="numpy2",
        ),
    ],
)
def lowest(session, floors):
    """Run the tests on the oldest dependencies that are supported."""
    session.install("uv", *TEST_TOOLS)
    oldest = ["--resolution=lowest-direct", "--upgrade", "-e", ".[onnx,nox]", *floors]
    session.run_install("uv", "pip", "install", "--quiet", *oldest)
    run_the_rest(session)


@nox.session(python=matrix.PYTHONS)
def package(session):
    """Install the wheel, the sdist and the repository elsewhere, and use them."""
    session.install("pytest", "pip", "uv", "-e", ".")
    environment = {"TRTCOMPAT_TEST_PACKAGE": "1"}
    session.run("pytest", "-q", "tests/test_package.py", *session.posargs, env=environment)


@nox.session
def ray(session):
    """Run the Ray example on a local cluster."""
    session.install("pytest", "ray", "-e", ".[onnx]")
    session.run("pytest", "-q", RAY_TESTS, *session.posargs)


@nox.session(python=CUDA_PYTHON)
def torch(session):
    """Use torch's CUDA tensors in the simulator. PIP_EXTRA_INDEX_URL may name PyTorch's index."""
    session.install("pip", *TEST_TOOLS, "-e", ".[onnx]")
    try:
        session.run_install("pip", "install", "--quiet", CPU_TORCH)
    except nox.command.CommandFailed:
        session.skip(f"pip finds no {CPU_TORCH}")
    session.run("pytest", *PARALLEL, *TORCH_TESTS, *session.posargs)


@nox.session(python=CUDA_PYTHON)
@nox.parametrize("extra", CUDA_EXTRAS, ids=CUDA_EXTRAS)
def real_cuda(session, extra):
    """Hold the simulator to NVIDIA's own cuda-python, without a GPU."""
    session.install("pytest", "-e", f".[{extra}]")
    session.run("pytest", "-q", REAL_CUDA_TESTS, *session.posargs)


def real_module(session, cell):
    """Test on NVIDIA's own Python module, without a GPU."""
    if cell.tensorrt == "rtx":
        session.install(*TEST_TOOLS, "-e", ".[onnx,cuda13]")
        sessions.install_or_skip(session, cell, RELEASES["rtx"].requirement)
        sessions.run_pytest(session, cell, *PARALLEL, "-m", "real_builder")
        return
    if sys.platform != "linux" or not all(map(shutil.which, ("cc", "nm", "readelf"))):
        sessions.skip(session, cell, "the stand-in libraries need Linux, cc and binutils")
    session.install("pytest", "pip", "-e", ".")
    folder = str(Path(session.create_tmp()).resolve())
    wheel = wheels.REQUIREMENTS[cell.tensorrt]
    session.run("pip", "download", "--quiet", "--no-deps", "--dest", folder, wheel)
    arguments = "-q", "tests/real_bindings", "-k", cell.tensorrt
    sessions.run_pytest(session, cell, *arguments, env={"TRTCOMPAT_BINDINGS_WHEELS": folder})


sessions.add_sessions(real_module, matrix.cells(matrix.REAL_MODULE))
nox_matrix(install=TEST_TOOLS, args=[*PARALLEL, "tests/conformance"], pythons=matrix.PYTHONS)


def cross_section():
    """Each release with its newest cuda-python, and two with pycuda. The Pythons take turns."""
    pythons = itertools.cycle(INSTALLED)
    for version, release in RELEASES.items():
        providers = [*(["pycuda"] if version in ("8.5", "11.4") else []), release.providers[-1]]
        for provider in providers if release.simulated else ():
            yield f"simulated({matrix.Cell(matrix.SIMULATED, next(pythons), version, provider)})"
        for cell in matrix.cells(matrix.REAL_MODULE, INSTALLED, [version])[-1:]:
            yield f"real_module({cell})"
        for cell in matrix.cells(matrix.REAL_GPU, INSTALLED, [version], providers[-1:])[-1:]:
            yield f"gpu({cell})"


# Only sessions whose Python is installed, so that any one Python is enough.
nox.options.sessions = [
    "lint",
    "types",
    "docs",
    *cross_section(),
    *(["real_cuda", "torch"] if CUDA_PYTHON in INSTALLED else []),
    "ray",
    *(f"package-{python}" for python in dict.fromkeys([INSTALLED[0], INSTALLED[-1]])),
    *(["lowest(numpy1)"] if OLDEST in INSTALLED else []),
    f"tests-{INSTALLED[-1]}",
]
