"""Libraries that the script imports, and what the package metadata tells it."""

import importlib
import sys
from importlib import metadata

import pytest

pytestmark = [pytest.mark.versions("11.4"), pytest.mark.usefixtures("trt", "without_bindings")]

SEES = (
    "import tensorrt as trt\n"
    "has_bindings = hasattr(trt.ICudaEngine, 'get_binding_' + 'name')\n"
    "version = trt.__version__\n"
)
OLD = "def count(engine):\n    return engine.num_bindings\n"


@pytest.fixture
def library(tmp_path, monkeypatch):
    def install(other_file, folder="site-packages"):
        package = tmp_path / folder / "some_library"
        package.mkdir(parents=True)
        (package / "__init__.py").write_text(SEES)
        (package / "other.py").write_text(other_file)
        monkeypatch.syspath_prepend(package.parent)
        return importlib.import_module("some_library")

    yield install
    sys.modules.pop("some_library", None)


@pytest.mark.parametrize("script", [8, 10, 11])
@pytest.mark.parametrize("folder", ["site-packages", "site-packages/a-0.4.egg", "checkout"])
def test_an_old_library_is_covered_from_its_first_line(written_for, library, said, script, folder):
    written_for(script)
    old = library(OLD, folder)
    assert (old.version, old.has_bindings) == ("8.6.1", True)
    assert "taking some_library as written for TensorRT 8, by `num_bindings`" in said()


def test_an_old_library_is_covered_behind_its_lazy_importer(written_for, tmp_path, monkeypatch):
    package = tmp_path / "site-packages" / "lazy_library"
    package.mkdir(parents=True)
    (package / "lazy.py").write_text("def get(a, b):\n    return getattr(__import__(a), b)\n")
    uses = "from .lazy import get\nversion = get('tensorrt', '__version__')\n"
    (package / "__init__.py").write_text(uses + OLD)
    monkeypatch.syspath_prepend(package.parent)
    written_for(11)
    assert importlib.import_module("lazy_library").version == "8.6.1"
    del sys.modules["lazy_library"], sys.modules["lazy_library.lazy"]


def test_a_library_that_was_imported_first_gets_its_names(written_for, library, trt, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    library(OLD)
    assert hasattr(written_for(11).ICudaEngine, "num_bindings")


def test_a_library_that_knows_the_installed_version_is_left_alone(written_for, library, trt):
    real = trt.__version__
    written_for(8)
    knowing = library(f"import tensorrt as trt\nif trt.__version__ < '10':\n    {OLD.split()[-1]}")
    assert knowing.version == real


@pytest.mark.parametrize("era", [8, 10, 11])
def test_the_extension_module_is_there(written_for, era):
    trt = written_for(era)
    if era < 11 or trt.__name__ != "tensorrt":
        assert importlib.import_module("tensorrt.tensorrt").Dims is trt.tensorrt.Dims is trt.Dims
    else:
        assert "tensorrt.tensorrt" not in sys.modules


@pytest.mark.parametrize("name", ["tensorrt", "nvidia-tensorrt", "TensorRT_cu12"])
def test_the_metadata_agrees_with_the_version(written_for, name):
    trt = written_for("8.2")
    assert metadata.version(name) == trt.__version__ == "8.2.0"
    assert "tensorrt" in [found.metadata["Name"] for found in metadata.distributions()]


@pytest.mark.simulated
def test_other_code_and_other_packages_get_the_real_metadata(trt8):
    other = {"__name__": "other", "__file__": "/site-packages/other.py", "metadata": metadata}
    assert not eval("list(metadata.distributions(name='nvidia-tensorrt'))", other)
    assert not list(metadata.distributions(name="tensorrt-llm"))
    assert metadata.version("pytest") == pytest.__version__


@pytest.mark.filterwarnings("ignore")
def test_pkg_resources_agrees_too(trt8):
    pkg_resources = pytest.importorskip("pkg_resources")
    assert pkg_resources.get_distribution("tensorrt").version == "8.6.1"
    assert pkg_resources.require("nvidia-tensorrt>=7", "pytest")[0].version == "8.6.1"
    with pytest.raises(pkg_resources.VersionConflict):
        pkg_resources.require("tensorrt>=10")
