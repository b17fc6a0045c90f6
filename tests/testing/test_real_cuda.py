"""The simulator and the shim against the installed, real cuda-python. Needs no GPU.

The matrix runs the providers on each simulated release, so their calls exist in the real one too.
"""

import enum
import importlib
import inspect
import operator
import re

import pytest

import trtcompat
from tests.shim.cuda_libraries import compare_releases
from trtcompat.catalog.cuda_python import read_table
from trtcompat.shim.cuda.call_forms import Form
from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.gpu.modules import driver_module, runtime_module

driver = pytest.importorskip("cuda.bindings.driver")


@pytest.fixture(params=["driver", "runtime"])
def pairs(request):
    """Each simulated name, with the simulated thing and the real one."""
    release = {11: "11.8", 12: "12", 13: "13"}[driver.CUDA_VERSION // 1000]
    name = f"cuda.bindings.{request.param}"
    make = driver_module if request.param == "driver" else runtime_module
    simulated, real = make(Machine(1, 0), name, release), importlib.import_module(name)
    names = [name for name in dir(simulated) if not name.startswith("_")]
    assert len(names) > 40
    return {name: (getattr(simulated, name), getattr(real, name)) for name in names}


def test_constants_and_enums_have_the_real_values(pairs):
    for name, (ours, theirs) in pairs.items():
        if name.endswith("_VERSION"):
            assert ours // 1000 == theirs // 1000
        elif isinstance(ours, int):
            assert ours == theirs, name
        elif isinstance(ours, enum.EnumMeta):
            assert [getattr(theirs, member.name).value for member in ours] == list(ours), name


def test_calls_take_as_many_arguments_as_the_real_ones(pairs):
    for name, (ours, theirs) in pairs.items():
        if inspect.isfunction(ours):
            # Cython starts a docstring with the signature.
            parameters = re.sub(r"\[.*?\]", "", re.match(r"\w+\((.*)\)", theirs.__doc__)[1])
            count = len(parameters.split(",")) if parameters else 0
            assert len(inspect.signature(ours).parameters) == count, name


@pytest.mark.parametrize("part", ["driver", "runtime", "nvrtc"])
def test_the_table_of_differences_describes_the_installed_release(part):
    release = driver.CUDA_VERSION // 1000
    names = compare_releases.describe(compare_releases.installed(part))
    for name, entry in read_table(part).items():
        if name in names and release in entry and isinstance(entry[release], str):
            shapes = (Form.parse(text) for text in (names[name], entry[release]))
            assert len({(len(f.parameters), len(f.results)) for f in shapes}) == 1, name


GONE_FOR_GOOD = "ProfilerInitialize|SetDouble|NVVM|OutputMode|CUjit_target|SmResourceSplit_flags"


@pytest.mark.parametrize(("part", "old_name"), compare_releases.MODULES.items())
def test_an_old_import_has_every_name_that_has_a_successor(part, old_name):
    release = driver.CUDA_VERSION // 1000
    trtcompat.install(8)
    try:
        module = importlib.import_module(f"cuda.{old_name}")
        for name, entry in read_table(part).items():
            if max(entry) < release and not re.search(f"{GONE_FOR_GOOD}|cudaDeviceProp", name):
                assert operator.attrgetter(name)(module) is not None
    finally:
        trtcompat.uninstall()
