"""The conformance tests run on every API and provider: simulated, or real with --gpu."""

import importlib.util

import pytest

from tests.support.stack import Stack
from trtcompat.backends.library import find_tensorrt

SIMULATED_APIS = {
    "8.4": ["bindings"],
    "8.5": ["bindings", "tensors"],
    "8.6": ["bindings", "tensors"],
    "10.0": ["tensors"],
    "10.16": ["tensors"],
    "11.4": ["tensors"],
}
PROVIDER_PACKAGES = {"cuda-python": "cuda", "pycuda": "pycuda"}


def pytest_generate_tests(metafunc):
    if "stack" not in metafunc.fixturenames:
        return
    if metafunc.config.getoption("gpu"):
        can = find_tensorrt().can
        apis = {"real": [api for api in ("bindings", "tensors") if getattr(can, api)]}
        providers = [p for p, name in PROVIDER_PACKAGES.items() if importlib.util.find_spec(name)]
    else:
        marker = metafunc.definition.get_closest_marker("versions")
        apis = {v: SIMULATED_APIS[v] for v in (marker.args if marker else SIMULATED_APIS)}
        providers = list(PROVIDER_PACKAGES)
    choices = [(v, api, memory) for v in apis for api in apis[v] for memory in providers]
    metafunc.parametrize("stack", choices, ids="-".join, indirect=True)


@pytest.fixture
def stack(request):
    with Stack(*request.param) as stack:
        yield stack
