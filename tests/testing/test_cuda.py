"""Simulated CUDA. Tests that are not marked `simulated` hold for the real driver too."""

import importlib
import threading

import numpy as np
import pytest

from trtcompat.testing import simulate
from trtcompat.testing.simulation import current_machine

pytestmark = pytest.mark.versions("11.4")
NON_BLOCKING = 1
VALUES = np.arange(4, dtype=np.float32)


@pytest.fixture
def driver(cuda):
    return importlib.import_module("cuda.bindings.driver")


def begin_capture(driver, stream):
    mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
    assert not driver.cuStreamBeginCapture(stream.handle, mode)[0]


def in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


@pytest.mark.simulated
def test_a_pinned_result_is_poison_until_the_sync(cuda):
    stream, buffer = cuda.Stream(), cuda.to_device(VALUES)
    result = cuda.pagelocked_zeros_like(VALUES)
    cuda.memcpy_dtoh_async(result, buffer, stream)
    assert np.isnan(result).all()
    stream.synchronize()
    assert result.tolist() == VALUES.tolist()


@pytest.mark.simulated
@pytest.mark.parametrize(("allocate", "expected"), [("pagelocked_zeros_like", 9), (None, 0)])
def test_only_a_pinned_source_is_read_late(cuda, allocate, expected):
    source = getattr(cuda, allocate)(VALUES) if allocate else np.zeros_like(VALUES)
    stream, buffer = cuda.Stream(), cuda.mem_alloc_like(VALUES)
    cuda.memcpy_htod_async(buffer, source, stream)
    source[:] = 9
    assert cuda.from_device_like(buffer, VALUES).tolist() == [expected] * 4


def test_one_pinned_array_can_be_source_and_target(cuda):
    stream, buffer = cuda.Stream(), cuda.mem_alloc_like(VALUES)
    array = cuda.pagelocked_empty_like(VALUES)
    array[:] = VALUES
    cuda.memcpy_htod_async(buffer, array, stream)
    cuda.memcpy_dtoh_async(array, buffer, stream)
    stream.synchronize()
    assert array.tolist() == VALUES.tolist()


@pytest.mark.simulated
def test_the_default_stream_does_not_wait_for_a_non_blocking_one(cuda):
    stream, buffer = cuda.Stream(NON_BLOCKING), cuda.mem_alloc_like(VALUES)
    cuda.memcpy_htod_async(buffer, VALUES, stream)
    assert np.isnan(cuda.from_device_like(buffer, VALUES)).all()
    cuda.Context.synchronize()
    assert cuda.from_device_like(buffer, VALUES).tolist() == VALUES.tolist()


@pytest.mark.simulated
def test_freed_memory_and_foreign_streams_are_refused(cuda):
    stream, buffer = cuda.Stream(), cuda.to_device(VALUES)
    address = int(buffer)
    other = cuda.Device(0).make_context()
    with pytest.raises(cuda.LogicError, match="invalid resource handle"):
        cuda.memcpy_htod_async(address, VALUES, stream)
    other.detach()
    buffer.free()
    with pytest.raises(cuda.LogicError, match="invalid argument"):
        cuda.memcpy_htod(address, VALUES)


def test_the_runtime_binds_a_context_and_the_driver_does_not(driver):
    runtime = importlib.import_module("cuda.bindings.runtime")
    assert in_thread(lambda: driver.cuMemAlloc(4)[0].name) == "CUDA_ERROR_INVALID_CONTEXT"
    bound = in_thread(lambda: (runtime.cudaFree(0), int(driver.cuCtxGetCurrent()[1])))[1]
    assert bound == int(driver.cuCtxGetCurrent()[1])


def test_the_runtime_copies_through_a_stream(cuda):
    runtime = importlib.import_module("cuda.bindings.runtime")
    kinds, result = runtime.cudaMemcpyKind, np.zeros_like(VALUES)
    (_, stream), (_, buffer) = runtime.cudaStreamCreate(), runtime.cudaMalloc(16)
    statuses = [
        runtime.cudaMemcpyAsync(buffer, VALUES, 16, kinds.cudaMemcpyHostToDevice, stream),
        runtime.cudaMemcpy(result.ctypes.data, buffer, 16, kinds.cudaMemcpyDeviceToHost),
        runtime.cudaStreamDestroy(stream),
        runtime.cudaFree(buffer),
    ]
    assert statuses == [(runtime.cudaError_t.cudaSuccess,)] * 4
    assert result.tolist() == VALUES.tolist()


def test_pointers_tell_their_kind(cuda, driver):
    def kind(address):
        attribute = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE
        status, value = driver.cuPointerGetAttribute(attribute, address)
        return status.name if status else int(value)

    buffer, pinned = cuda.mem_alloc(16), cuda.pagelocked_empty_like(VALUES)
    assert (kind(int(buffer) + 4), kind(pinned.ctypes.data)) == (2, 1)
    assert kind(VALUES.ctypes.data) == "CUDA_ERROR_INVALID_VALUE"


def test_a_graph_replays_what_was_captured(cuda, driver):
    stream, buffer = cuda.Stream(NON_BLOCKING), cuda.mem_alloc_like(VALUES)
    source, result = cuda.pagelocked_zeros_like(VALUES), cuda.pagelocked_zeros_like(VALUES)
    begin_capture(driver, stream)
    cuda.memcpy_htod_async(buffer, source, stream)
    cuda.memcpy_dtoh_async(result, buffer, stream)
    _, graph = driver.cuStreamEndCapture(stream.handle)
    _, executable = driver.cuGraphInstantiate(graph, 0)
    driver.cuGraphDestroy(graph)
    for value in (1, 2):
        source[:] = value
        driver.cuGraphLaunch(executable, stream.handle)
        stream.synchronize()
        assert result.tolist() == [value] * 4
    assert not driver.cuGraphExecDestroy(executable)[0]


@pytest.mark.parametrize(
    "call", ["cuStreamSynchronize(stream.handle)", "cuCtxSynchronize()", "cuMemAlloc(4)"]
)
def test_a_blocking_call_spoils_a_capture(cuda, driver, call):
    stream = cuda.Stream(NON_BLOCKING)
    begin_capture(driver, stream)
    during, after = eval(f"driver.{call}")[0], driver.cuStreamEndCapture(stream.handle)[0]
    assert during.name == "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"
    assert after.name == "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"
    assert not driver.cuStreamSynchronize(stream.handle)[0]


@pytest.mark.parametrize("call", ["cuStreamQuery", "cuStreamSynchronize"])
def test_waiting_for_another_stream_spoils_a_capture(cuda, driver, call):
    stream, idle = cuda.Stream(NON_BLOCKING), cuda.Stream(NON_BLOCKING)
    begin_capture(driver, stream)
    during, after = getattr(driver, call)(idle.handle), driver.cuStreamEndCapture(stream.handle)
    assert during[0].name == "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"
    assert after[0].name == "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [(0, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT"), (NON_BLOCKING, "CUDA_SUCCESS")],
)
def test_the_legacy_stream_tells_of_a_blocking_streams_capture(cuda, driver, flags, expected):
    stream = cuda.Stream(flags)
    begin_capture(driver, stream)
    during, after = driver.cuStreamIsCapturing(1), driver.cuStreamEndCapture(stream.handle)
    assert (during[0].name, after[0].name) == (expected, "CUDA_SUCCESS")


@pytest.mark.simulated
def test_a_fault_can_be_injected_once(driver):
    current_machine().fail_next("cuMemAlloc", "OUT_OF_MEMORY")
    statuses = [driver.cuMemAlloc(4)[0].name for _ in range(2)]
    assert statuses == ["CUDA_ERROR_OUT_OF_MEMORY", "CUDA_SUCCESS"]
    assert current_machine().calls["cuMemAlloc"] == 2


@pytest.mark.simulated
@pytest.mark.parametrize(("release", "arguments"), [("11.8", (b"", 0)), ("12", (0,))])
def test_the_runtime_instantiates_a_graph_with_its_releases_arguments(release, arguments):
    with simulate("8.6", cuda_python=release):
        from cuda import cudart

        (_, stream), (_, buffer) = cudart.cudaStreamCreate(), cudart.cudaMalloc(4)
        mode = cudart.cudaStreamCaptureMode.cudaStreamCaptureModeGlobal
        cudart.cudaStreamBeginCapture(stream, mode)
        cudart.cudaMemsetAsync(buffer, 7, 4, stream)
        _, graph = cudart.cudaStreamEndCapture(stream)
        cudart.cudaGraphLaunch(cudart.cudaGraphInstantiate(graph, *arguments)[1], stream)
        result = bytearray(4)
        cudart.cudaMemcpy(result, buffer, 4, cudart.cudaMemcpyKind.cudaMemcpyDeviceToHost)
        assert list(result) == [7] * 4


def test_a_relaxed_thread_may_allocate_during_a_capture(cuda, driver):
    stream = cuda.Stream()
    begin_capture(driver, stream)
    relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    _, before = driver.cuThreadExchangeStreamCaptureMode(relaxed)
    cuda.mem_alloc(4).free()
    assert driver.cuThreadExchangeStreamCaptureMode(before)[1] == relaxed
    assert driver.cuStreamGetCaptureInfo(stream.handle)[1] == 1
    assert not driver.cuStreamEndCapture(stream.handle)[0]
    assert driver.cuStreamIsCapturing(stream.handle)[1] == 0
