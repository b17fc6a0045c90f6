import importlib

import numpy as np
import pytest

import trtcompat

pytestmark = pytest.mark.parametrize("release", ["11.8", "12", "13"], indirect=True)


@pytest.fixture
def release(request, written_for):
    if request.config.getoption("gpu"):
        trtcompat.install(8)
        yield
        return
    from trtcompat.testing import simulate

    with simulate("11.4", cuda_python=request.param):
        trtcompat.install(8)
        yield
        trtcompat.uninstall()


def test_every_spelling_imports(release):
    import cuda.cudart
    from cuda import cuda as old_driver
    from cuda.bindings import driver, runtime

    assert old_driver.CUresult is driver.CUresult
    assert cuda.cudart.cudaError_t is runtime.cudaError_t


def test_the_package_tells_the_installed_version(release):
    from cuda import __version__
    from cuda import cuda as driver

    assert int(__version__.split(".")[0]) == driver.CUDA_VERSION // 1000


def test_a_status_still_comes_in_a_tuple(release):
    from cuda import cuda

    assert cuda.cuInit(0) == (cuda.CUresult.CUDA_SUCCESS,)


@pytest.mark.parametrize("module", ["cuda.cuda", "cuda.bindings.driver"])
@pytest.mark.parametrize("arguments", [(0, 0), (None, 0, 0)])
def test_a_context_is_created_with_either_signature(release, module, arguments):
    driver = importlib.import_module(module)
    driver.cuInit(0)
    status, context = driver.cuCtxCreate(*arguments)
    assert status == driver.CUresult.CUDA_SUCCESS
    assert driver.cuCtxDestroy(context) == (driver.CUresult.CUDA_SUCCESS,)
    with pytest.raises(TypeError):
        driver.cuCtxCreate()


@pytest.mark.parametrize("arguments", [(0,), (b"", 0)])
def test_a_graph_is_instantiated_with_either_signature(release, arguments):
    from cuda import cudart

    _, stream = cudart.cudaStreamCreate()
    cudart.cudaStreamBeginCapture(stream, cudart.cudaStreamCaptureMode.cudaStreamCaptureModeGlobal)
    _, graph = cudart.cudaStreamEndCapture(stream)
    result = cudart.cudaGraphInstantiate(graph, *arguments)
    assert len(result) == 1 + len(arguments)
    assert cudart.cudaGraphLaunch(result[1], stream) == (cudart.cudaError_t.cudaSuccess,)
    # The status stays in its tuple, so comparing the tuple itself stays the script's own bug.
    assert cudart.cudaStreamSynchronize(stream) == (cudart.cudaError_t.cudaSuccess,)


@pytest.mark.parametrize(("tensorrt", "values"), [("8.5", 3), (7, 3), (8, 6), (10, 6)])
def test_an_old_import_returns_the_values_of_its_time(release, tensorrt, values):
    trtcompat.install(tensorrt)
    from cuda import cudart
    from cuda.bindings import driver, runtime

    installed = {11: 3, 12: 6, 13: 7}[driver.CUDA_VERSION // 1000]
    _, stream = cudart.cudaStreamCreate()
    cudart.cudaStreamBeginCapture(stream, cudart.cudaStreamCaptureMode.cudaStreamCaptureModeGlobal)
    old, new = cudart.cudaStreamGetCaptureInfo(stream), runtime.cudaStreamGetCaptureInfo(stream)
    cudart.cudaStreamEndCapture(stream)
    assert (len(old), len(new)) == (min(values, installed), installed)
    assert old[:3] == new[:3]
    assert old[1] == 1
    assert old[5:] in ((), (0,))


def test_removed_calls_lead_to_their_successors(release):
    from cuda import cuda, cudart

    if cuda.CUDA_VERSION >= 12000:
        assert cudart.cudaThreadSynchronize() == (cudart.cudaError_t.cudaSuccess,)
        assert len(cuda.cuStreamGetCaptureInfo_v2(0)) == 6
    with pytest.raises(AttributeError, match="cudaNoSuchCall"):
        cudart.cudaNoSuchCall()


def call(function, *args):
    status, *results = function(*args)
    assert status == 0, function
    return results


def test_a_graph_reads_and_writes_ordinary_arrays_at_each_launch(release):
    from cuda import cudart

    source, target = np.zeros((2, 3), np.float32)
    (stream,), (memory,) = call(cudart.cudaStreamCreate), call(cudart.cudaMalloc, 12)
    mode = cudart.cudaStreamCaptureMode.cudaStreamCaptureModeGlobal
    either_way = cudart.cudaMemcpyKind.cudaMemcpyDefault
    call(cudart.cudaStreamBeginCapture, stream, mode)
    call(cudart.cudaMemcpyAsync, memory, source.ctypes.data, 12, either_way, stream)
    call(cudart.cudaMemcpyAsync, target.ctypes.data, memory, 12, either_way, stream)
    (graph,) = call(cudart.cudaStreamEndCapture, stream)
    executable, _ = call(cudart.cudaGraphInstantiate, graph, b"", 0)
    source[:] = 1, 2, 3
    call(cudart.cudaGraphLaunch, executable, stream)
    call(cudart.cudaStreamSynchronize, stream)
    assert target.tolist() == [1, 2, 3]


def test_a_devices_properties_agree_with_its_attributes(release):
    from cuda import cudart

    (properties,) = call(cudart.cudaGetDeviceProperties, 0)
    major = cudart.cudaDeviceAttr.cudaDevAttrComputeCapabilityMajor
    assert call(cudart.cudaDeviceGetAttribute, major, 0) == [properties.major]


@pytest.mark.gpu
def test_a_script_for_12_prefetches_reads_properties_and_walks_a_graph(release):
    from cuda import cudart

    (stream,), (memory,) = call(cudart.cudaStreamCreate), call(cudart.cudaMallocManaged, 4096, 1)
    preferred = cudart.cudaMemoryAdvise.cudaMemAdviseSetPreferredLocation
    for device in (0, cudart.cudaCpuDeviceId):
        call(cudart.cudaMemAdvise, memory, 4096, preferred, device)
        call(cudart.cudaMemPrefetchAsync, memory, 4096, device, stream)
    (properties,) = call(cudart.cudaGetDeviceProperties, 0)
    assert min(properties.clockRate, properties.memoryClockRate, properties.major) > 0

    (graph,) = call(cudart.cudaGraphCreate, 0)
    first, second = (call(cudart.cudaGraphAddEmptyNode, graph, [], 0)[0] for _ in range(2))
    call(cudart.cudaGraphAddDependencies, graph, [first], [second], 1)
    sources, targets, count = call(cudart.cudaGraphGetEdges, graph, 1)
    assert (int(sources[0]), int(targets[0]), count) == (int(first), int(second), 1)
    call(cudart.cudaFree, memory)
