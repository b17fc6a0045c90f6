"""Simulated cuda-python offers nothing that the installed, real release lacks. Needs no GPU.

The matrix runs the providers on each simulated release, so their calls exist in the real one too.
"""

import enum
import importlib
import inspect
import re

import pytest

from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.gpu.modules import driver_module, runtime_module


@pytest.fixture(params=["driver", "runtime"])
def pairs(request):
    """Each simulated name, with the simulated thing and the real one."""
    driver = pytest.importorskip("cuda.bindings.driver")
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
