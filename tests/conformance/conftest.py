"""The conformance tests run on every API and provider: simulated, or real with --gpu."""

from importlib.util import find_spec

import pytest

from tests.support.stack import Stack
from trtcompat.backends.library import find_tensorrt
from trtcompat.testing import surfaces
from trtcompat.testing.matrix import PROVIDERS

API_NAMES = {"bindings": "ICudaEngine.num_bindings", "tensors": "ICudaEngine.num_io_tensors"}
SIMULATED_APIS = {
    version: [api for api, name in API_NAMES.items() if surfaces.load(version).has(name)]
    for version in surfaces.VERSIONS
}
PROVIDER_PACKAGES = {"cuda-python": "cuda", "pycuda": "pycuda"}


def pytest_generate_tests(metafunc):
    if "stack" in metafunc.fixturenames:
        choices = real_stacks() if metafunc.config.getoption("gpu") else simulated_stacks(metafunc)
        metafunc.parametrize("stack", choices, ids="-".join, indirect=True)


def real_stacks():
    can = find_tensorrt().can
    apis = [api for api in ("bindings", "tensors") if getattr(can, api)]
    providers = [name for name, package in PROVIDER_PACKAGES.items() if find_spec(package)]
    return [("real", api, memory) for api in apis for memory in providers]


def simulated_stacks(metafunc):
    """A cell of the nox matrix runs every test on its one version and provider."""
    marker = metafunc.definition.get_closest_marker("versions")
    version, provider = metafunc.config.getoption("trtcompat", None), cell_provider(metafunc.config)
    versions = [version] if version else marker.args if marker else SIMULATED_APIS
    providers = [provider.memory] if provider else PROVIDER_PACKAGES
    return [(v, api, memory) for v in versions for api in SIMULATED_APIS[v] for memory in providers]


def cell_provider(config):
    return PROVIDERS.get(config.getoption("trtcompat_provider", None))


@pytest.fixture
def stack(request):
    provider = cell_provider(request.config)
    with Stack(*request.param, machine=provider.alone if provider else {}) as stack:
        yield stack


@pytest.fixture
def with_graphs(stack):
    if stack.provider.driver is None:
        pytest.skip("simulated pycuda has no driver to capture with")


@pytest.fixture
def streams(stack):
    with stack.provider.context.active():
        made = [stack.provider.create_stream() for _ in range(2)]
    yield [stream.handle for stream in made]
    with stack.provider.context.active():
        for stream in made:
            stream.close()
