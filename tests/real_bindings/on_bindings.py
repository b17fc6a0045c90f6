"""Tests that `test_wheels.py` runs where `import tensorrt` gives NVIDIA's real bindings.

Without the libraries no builder or engine can be made. `cls.__new__(cls)` gives an empty shell, on
which only Python methods may run, so the native methods that take flags are replaced by recorders.
"""

import numpy as np
import pytest
import tensorrt as trt

import trtcompat
from tests.real_bindings.dump_surface import surface_of
from trtcompat import catalog
from trtcompat.backends.library import library_of
from trtcompat.testing import surfaces

ERA = int(trt.__version__.split(".")[0])
REAL = surface_of(trt)
received = []


def record(self, value):
    received.append(value)


trt.IBuilderConfig.set_flag = trt.IBuilderConfig.set_tactic_sources = record
trt.IBuilderConfig.flags = property(lambda self: 0, record)
trt.Builder.create_network = lambda self, flags=0: record(self, flags)
library_of(trt)


@pytest.fixture(autouse=True)
def leaves_no_trace():
    received.clear()
    yield
    trtcompat.uninstall()
    assert surface_of(trt) == REAL


def shell(cls):
    return cls.__new__(cls)


def mask(*members):
    return sum(1 << int(member) for member in members)


def test_a_script_of_the_same_era_changes_nothing():
    trtcompat.install(ERA)
    assert surface_of(trt) == REAL


@pytest.mark.parametrize("version", [v for v in surfaces.VERSIONS if int(v.split(".")[0]) < ERA])
def test_every_name_of_an_older_tensorrt_is_back(version):
    trtcompat.install(version)
    old = surfaces.load(version)
    missing = [name for name in old.module if not hasattr(trt, name)]
    for owner, names in {**old.classes, **old.enums}.items():
        if owner in REAL["module"]:
            missing += [f"{owner}.{name}" for name in names if name not in dir(getattr(trt, owner))]
    assert [name for name in missing if not is_only_overridden(name)] == []


def is_only_overridden(name):
    """Subclasses define these, and TensorRT still calls them."""
    change = catalog.find(*name.rpartition(".")[::2])
    return change.kind is catalog.Kind.CHANGED or change.owner.startswith(("IPluginV3", "IAlgo"))


def test_the_version_is_that_of_the_era():
    trtcompat.install(7)
    assert trt.__version__ == "7.2.3.4"


def test_restored_members_have_names_and_numbers_of_their_own():
    trtcompat.install(8)
    for member in (trt.BuilderFlag.STRICT_TYPES, trt.TacticSource.CUDNN, trt.LayerType.RNN_V2):
        alike = [name for name, other in type(member).__members__.items() if other == member]
        assert alike == [member.name]


def test_renamed_members_equal_the_new_ones():
    trtcompat.install(8)
    assert trt.ResizeMode.LINEAR == trt.InterpolationMode.LINEAR
    assert trt.SliceMode.DEFAULT == trt.SampleMode.STRICT_BOUNDS
    assert trt.EngineCapability.SAFE_GPU == trt.EngineCapability.SAFETY


def test_tensorrt_sees_only_its_own_builder_flags():
    trtcompat.install(8)
    flag, known = trt.BuilderFlag, REAL["enums"]["BuilderFlag"]
    wanted = [flag.FP16, flag.STRICT_TYPES, flag.TF32, flag.REFIT]
    config = shell(trt.IBuilderConfig)
    config.flags = mask(*wanted)
    for member in wanted:
        config.set_flag(member)
    own = [member for member in wanted if member.name in known]
    assert received == [sum(1 << known[member.name] for member in own), *own]


def test_tensorrt_sees_only_its_own_tactic_sources():
    trtcompat.install(8)
    source, known = trt.TacticSource, REAL["enums"]["TacticSource"]
    wanted = [source.CUBLAS, source.CUBLAS_LT, source.JIT_CONVOLUTIONS]
    shell(trt.IBuilderConfig).set_tactic_sources(mask(*wanted))
    assert received == [sum(1 << known[member.name] for member in wanted if member.name in known)]


@pytest.mark.skipif(ERA == 8, reason="8 has the flag")
def test_explicit_precision_does_not_become_another_flag():
    trtcompat.install(8)
    flag = trt.NetworkDefinitionCreationFlag
    shell(trt.Builder).create_network(mask(flag.EXPLICIT_BATCH, flag.EXPLICIT_PRECISION))
    assert received in ([0], [1])  # bit 0 is ignored everywhere


def test_a_script_for_10_gets_an_explicit_batch():
    trtcompat.install(10)
    shell(trt.Builder).create_network()
    assert received == [1] or (ERA > 8 and received == [0])
    assert trt.nptype(trt.float16) is np.float16
    assert trt.int64 != trt.int32


def test_an_old_allocator_has_its_free_called():
    trtcompat.install(8)

    class Allocator(trt.IGpuAllocator):
        free = record

    allocator = Allocator()
    (allocator.free if ERA == 8 else allocator.deallocate)(256)
    assert received == [256]


def test_the_types_of_tensorrt_4_are_real_subclasses():
    trtcompat.install(4)
    dims = trt.Dims([3, 4, 5]).to_DimsCHW()
    assert (dims.C(), dims.h, trt.volume(dims)) == (3, 4, 60)
    assert isinstance(trt.infer.Profiler(), trt.IProfiler)
    with trt.infer.ConsoleLogger(trt.infer.LogSeverity.ERROR) as logger:
        assert logger.min_severity == trt.Logger.ERROR
