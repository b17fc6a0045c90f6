"""One suite for two places: the simulator by default, and real TensorRT with --gpu."""

import importlib.util
import os
import signal

import pytest

from trtcompat.backends.library import find_tensorrt

DEFAULT_VERSIONS = ("8.5", "11.4")

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # before any test imports onnxruntime


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run on the real TensorRT and GPU")
    parser.addoption("--quick", action="store_true", help="no slow tests, one TensorRT for each")


def pytest_configure(config):
    if config.getoption("trtcompat", None) == "real":
        config.option.gpu = True


def pytest_generate_tests(metafunc):
    if "trt" not in metafunc.fixturenames:
        return
    if metafunc.config.getoption("gpu"):
        versions = ("real",)
    else:
        marker = metafunc.definition.get_closest_marker("versions")
        versions = marker.args if marker else DEFAULT_VERSIONS
    metafunc.parametrize("trt", versions, indirect=True)


def pytest_collection_modifyitems(config, items):
    elsewhere = "simulated" if config.getoption("gpu") else "gpu"
    kept = [item for item in items if not item.get_closest_marker(elsewhere)]
    if config.getoption("quick"):
        kept = on_the_last_tensorrt([item for item in kept if not item.get_closest_marker("slow")])
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


def on_the_last_tensorrt(items):
    def tensorrt_of(item):
        params = item.callspec.params if hasattr(item, "callspec") else {}
        return params.get("trt"), params.get("stack")

    last = {item.function: tensorrt_of(item) for item in items}
    return [item for item in items if tensorrt_of(item) == last[item.function]]


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_builder") and not importlib.util.find_spec("tensorrt_rtx"):
        pytest.skip("needs the real TensorRT-RTX builder")


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    """Keeps the tests, and the programs that they start, out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRTCOMPAT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def trt(request):
    """The TensorRT module: each simulated version in turn, or the installed one with --gpu."""
    if request.param == "real":
        yield find_tensorrt().module
        return
    from trtcompat.testing import simulate

    with simulate(request.param):
        yield find_tensorrt("tensorrt").module


@pytest.fixture
def interruptible():
    """A shell starts background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
