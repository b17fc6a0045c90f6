"""The plugin, in pytest processes of their own."""

import os
import re
import subprocess
import sys

import pytest

from tests.support import models
from trtcompat.testing.hardware import why_no_gpu
from trtcompat.testing.summary import Outcome

pytestmark = [pytest.mark.simulated, pytest.mark.slow]

MARKED = """
import importlib.util
import pytest

@pytest.mark.needs_gpu
def test_gpu(): pass

@pytest.mark.needs_tensorrt("BuilderFlag.FP16")
def test_fp16(): pass

@pytest.mark.needs_tensorrt("strongly_typed", "Builder")
def test_strongly_typed(): pass
"""


@pytest.fixture
def run_pytest(tmp_path):
    def run(*options, status=0, **files):
        for name, text in {"pytest.ini": "[pytest]", **files}.items():
            (tmp_path / (name if "." in name else f"{name}.py")).write_text(text)
        plugin = "-p", "trtcompat.testing.pytest_plugin"
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-v", "--strict-markers", *plugin, *options],
            cwd=tmp_path,
            env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_it_does_nothing_until_asked(run_pytest):
    nothing_imported = """
import sys
def test_clean():
    assert not {"numpy", "onnx", "tensorrt", "cuda", "nox", "rich"} & set(sys.modules)
"""
    said = run_pytest(test_marked=MARKED, test_clean=nothing_imported)
    assert "4 passed" in said
    assert "trtcompat:" not in said


def test_a_simulation_starts_before_conftest_and_is_named_at_the_end(run_pytest):
    conftest = """
import importlib.util
import tensorrt
from cuda import cudart
assert tensorrt.__version__.startswith("8.6")
assert not importlib.util.find_spec("pycuda")
"""
    options = "--trtcompat=8.6", "--trtcompat-provider=cuda11"
    said = run_pytest(*options, conftest=conftest, test_marked=MARKED)
    assert "test_fp16 PASSED" in said
    assert "1 passed, 2 skipped" in said
    assert "ran on simulated TensorRT 8.6" in said


def test_the_shim_covers_the_project_and_brings_names_back(run_pytest):
    old = """
import tensorrt
def test_version():
    assert tensorrt.__version__.startswith("8.")
"""
    said = run_pytest("--trtcompat=11.4", "--trtcompat-shim=8", test_marked=MARKED, test_old=old)
    assert "3 passed, 1 skipped" in said
    assert "under the shim for 8" in said


def test_the_projects_version_is_found_and_reaches_child_processes(run_pytest):
    child = """
import subprocess, sys
def test_child():
    subprocess.run([sys.executable, "child.py"], check=True)
"""
    files = {
        "requirements.txt": "tensorrt==8.5.3.1",
        "child": "import tensorrt; assert tensorrt.__version__.startswith('8.5')",
    }
    said = run_pytest("--trtcompat=11.4", "--trtcompat-shim=auto", test_child=child, **files)
    assert "1 passed" in said


def test_a_misspelt_capability_is_an_error_and_not_a_skip(run_pytest):
    said = run_pytest("--trtcompat=11.4", status=1, test_marked=MARKED.replace("FP16", "FP61"))
    assert "No TensorRT has 'BuilderFlag.FP61'" in said


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--trtcompat-provider=pycuda", "needs a simulated version"),
        ("--trtcompat-plan=a=b", "needs a simulated version"),
        ("--trtcompat-package=old", "needs --trtcompat-shim"),
        ("--trtcompat-binding-order=x,y", "needs --trtcompat-shim"),
        ("--trtcompat-shim=eight", "'eight'"),
        ("--trtcompat=real", "no GPU"),
    ],
)
def test_what_cannot_be_done_is_a_usage_error(run_pytest, option, cause):
    if cause == "no GPU" and not why_no_gpu():
        pytest.skip("this machine has a GPU")
    assert cause in run_pytest(option, status=pytest.ExitCode.USAGE_ERROR, test_marked=MARKED)


LIMITS = """
import contextlib, ctypes, multiprocessing, subprocess, sys
import pytest, tensorrt as trt

def load(name):
    return trt.Runtime(trt.Logger()).deserialize_cuda_engine(open(name, "rb").read())

@pytest.fixture(scope="module")
def engine(): return load("other.engine")

def test_passes_stood_in(): assert load("a.engine").num_io_tensors == 2
def test_passes_in_a_child():
    code = "import tensorrt as t; assert t.Runtime(t.Logger()).deserialize_cuda_engine(%r)"
    subprocess.run([sys.executable, "-c", code % open("a.engine", "rb").read()], check=True)
def test_passes_probing():
    from cuda import cudart
    assert not hasattr(cudart, "cudaNothing")

def test_fails_by_itself(): assert False
def test_fails_without_an_optional_plugin():
    with contextlib.suppress(OSError): ctypes.CDLL("libmyplugins.so")
    assert False
def test_fails_on_its_own_library(): ctypes.CDLL("libmine.so")

def test_fails_after_listing_plugins():
    assert len(trt.get_plugin_registry().plugin_creator_list) >= 0
    assert 1 + 1 == 3

@pytest.fixture
def tidy():
    yield
    trt.IPluginCreator()
def test_skips_once_with_its_teardown(tidy): trt.IPluginCreator()
def test_skips_a_real_plan(engine): engine.create_execution_context()
def test_skips_its_second_user(engine): pass
def test_skips_a_python_plugin(): type("Mine", (trt.IPluginCreator,), {})()
def test_skips_a_stock_plugin(): trt.get_plugin_registry().get_plugin_creator("RPROI_TRT", "1")
def test_skips_a_search(): trt.get_plugin_registry().plugin_creator_list[0]
def test_skips_a_kernel():
    from pycuda.compiler import SourceModule
    SourceModule("__global__ void f() {}")
def test_skips_a_compiler():
    from cuda import nvrtc
def test_skips_a_caught_error():
    with contextlib.suppress(OSError): ctypes.CDLL("libcudart.so")
def test_skips_an_unbuilt_plugin(): ctypes.CDLL("./plugins/libmy_layer.so")
def test_skips_a_caught_kernel():
    from pycuda.compiler import SourceModule
    with contextlib.suppress(Exception): SourceModule("")
def test_skips_a_childs_limit():
    subprocess.run([sys.executable, "-c", "import tensorrt as t; t.IPluginCreator()"])
def test_skips_a_childs_compiler():
    subprocess.run([sys.executable, "-c", "from cuda import nvrtc"], check=True)
def test_skips_a_forks_limit():
    process = multiprocessing.get_context("fork").Process(target=trt.IPluginCreator)
    process.start(), process.join()
@pytest.mark.xfail(strict=True)
def test_skips_an_expected_failure(): trt.Builder(trt.Logger()).gpu_allocator
"""
LOADS_A_PLUGIN = "import ctypes; ctypes.CDLL('libnvinfer_plugin.so')\ndef test_it(): pass"


def test_what_is_not_simulated_neither_passes_nor_fails(run_pytest, tmp_path):
    (tmp_path / "a.onnx").write_bytes(models.relu((1, 3)))
    plans = {"a.engine": "ftrt" + "a" * 60, "other.engine": "ftrt" + "b" * 60}
    options = "--trtcompat=8.6", "--trtcompat-plan=a.engine=a.onnx", "--junitxml=report.xml"
    said = run_pytest(*options, status=1, test_limits=LIMITS, test_plugin=LOADS_A_PLUGIN, **plans)
    outcomes = set(re.findall(r"::test_([a-z]+)_\w+ ([A-Z]+)", said))
    assert outcomes == {("passes", "PASSED"), ("fails", "FAILED"), ("skips", "SKIPPED")}
    assert "2 skipped; needs a GPU: The simulator loads only plans that it built" in said
    outcome = Outcome.from_junit(tmp_path / "report.xml")
    assert str(outcome) == "4 FAILED, 3 passed, 16 not simulated"
    assert "test_plugin loads libnvinfer_plugin.so" in outcome.unsimulated[0]


PROBING = """
import ctypes
try:
    import tensorrt as trt
    ctypes.CDLL("libmyplugins.so")
except OSError:
    pass
try:
    import math
    cudart = ctypes.CDLL("libcudart.so")
except OSError:
    cudart = None
try:
    import kernels
except OSError:
    kernels = None
HAS_CUDA = cudart is not None
SIZE = 3
def backend(): return "cuda" if HAS_CUDA else "numpy"
"""
PROBED = """
import concurrent.futures, contextlib, ctypes, subprocess, sys
import pytest
import probing
from probing import HAS_CUDA, SIZE, backend, math, trt

@pytest.fixture(scope="module")
def chosen(): return backend()

def test_passes_by_itself(): assert math.sqrt(SIZE) < 2
def test_fails_by_itself(): assert probing.SIZE == 4
def test_fails_on_a_removed_name(): backend(), trt.Builder(trt.Logger()).max_batch_size
def test_fails_on_a_childs_removed_name():
    subprocess.run([sys.executable, "-c", "import probing; probing.trt.UffParser"], check=True)
def test_skips_a_call(): probing.cudart.cudaFree(0)
def test_skips_a_lost_module(): probing.kernels.launch()
def test_skips_a_flag(): assert HAS_CUDA
def test_skips_a_fallback(): assert backend()
def test_skips_a_thread(): concurrent.futures.ThreadPoolExecutor().submit(backend).result()
def test_skips_a_fixture(chosen): pass
def test_skips_its_second_user(chosen): pass
def test_skips_its_own_plugin(): assert trt.get_plugin_registry().get_creator("Mine", "1")
"""


def test_a_limit_that_an_import_survives_skips_only_what_depends_on_it(run_pytest):
    files = {
        "kernels": LOADS_A_PLUGIN,
        "test_a": PROBED,
        "test_b": "import pytest\n@pytest.fixture\ndef chosen(): pass\n"
        "def test_fails_with_a_namesake(chosen): assert 0",
        "test_dependent": PROBING + "assert HAS_CUDA",
        "test_exiting": PROBING.replace("cudart = None", "raise SystemExit('no CUDA')"),
        "test_broken": PROBING + "import no_such_module",
    }
    options = "--trtcompat=11.4", "--continue-on-collection-errors"
    said = run_pytest(*options, status=1, probing=PROBING, **files)
    outcomes = set(re.findall(r"::test_([a-z]+)_\w+ ([A-Z]+)", said))
    assert outcomes == {("passes", "PASSED"), ("fails", "FAILED"), ("skips", "SKIPPED")}
    assert "4 failed, 1 passed, 10 skipped, 1 error" in said
    assert "ERROR test_broken.py" in said


def test_a_conftest_that_meets_a_limit_skips_its_folder(run_pytest):
    said = run_pytest("--trtcompat=8.6", conftest=LOADS_A_PLUGIN, test_it="def test_it(): pass")
    assert "1 skipped; needs a GPU: conftest loads libnvinfer_plugin.so" in said


BUILDS = """
import subprocess, sys
import tensorrt as trt

def build(shape):
    builder = trt.Builder(trt.Logger())
    network = builder.create_network(0)
    shuffle = network.add_shuffle(network.add_input("x", trt.float32, (2, 3)))
    shuffle.reshape_dims = shape
    network.mark_output(shuffle.get_output(0))
    return builder.build_serialized_network(network, builder.create_builder_config())

def test_builds(): assert build((6,))
def test_runs(): trt.Runtime(trt.Logger()).deserialize_cuda_engine(build((6,)))
def test_child():
    code = "import tensorrt; assert tensorrt.__name__ == 'tensorrt_rtx'"
    subprocess.run([sys.executable, "-c", code], check=True)
def test_is_wrong(): trt.Runtime(trt.Logger()).deserialize_cuda_engine(build((7,)))
"""


@pytest.mark.real_builder
def test_the_real_builder_judges_a_test_up_to_its_plan(run_pytest, tmp_path):
    said = run_pytest("--trtcompat=builder", "--junitxml=report.xml", status=1, test_it=BUILDS)
    assert "test_is_wrong FAILED" in said
    assert str(Outcome.from_junit(tmp_path / "report.xml")) == "1 FAILED, 2 passed, 1 built only"
