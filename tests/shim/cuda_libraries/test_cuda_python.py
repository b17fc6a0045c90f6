import importlib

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
