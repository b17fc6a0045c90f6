"""The stand-in against pycuda: with --gpu, the same tests run on both over the real driver."""

import gc
import importlib
import re
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from trtcompat.cuda.cuda_python import import_driver
from trtcompat.shim.cuda.pycuda import make_pycuda
from trtcompat.shim.cuda.pycuda.modules import compiler
from trtcompat.testing import simulate
from trtcompat.testing.simulation import current_machine
from trtcompat.testing.standins import swapped_in

pytestmark = pytest.mark.versions("11.4")
ON_BOTH = ["stand-in", pytest.param("real", marks=pytest.mark.gpu)]
stand_in_only = pytest.mark.parametrize("pycuda", ["stand-in"], indirect=True)
VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(params=ON_BOTH)
def pycuda(request, trt):
    def modules():
        names = ("driver", "gpuarray")
        return SimpleNamespace(**{n: importlib.import_module(f"pycuda.{n}") for n in names})

    if request.param == "real":
        yield modules()
        return
    with swapped_in([make_pycuda(import_driver())], {"pycuda"}):
        yield modules()


@pytest.fixture
def cuda(pycuda):
    pycuda.driver.init()
    context = pycuda.driver.Device(0).retain_primary_context()
    context.push()
    yield pycuda.driver
    context.pop()


@pytest.fixture
def gpuarray(pycuda, cuda):
    return pycuda.gpuarray


def test_to_device_stores_c_order_and_memcpy_the_bytes_as_they_lie(cuda):
    fortran = np.asfortranarray(VALUES)
    buffer = cuda.to_device(fortran)
    assert cuda.from_device(int(buffer), 6, np.float32).tolist() == [0, 1, 2, 3, 4, 5]
    cuda.memcpy_htod(buffer, fortran)
    assert cuda.from_device(buffer, 6, np.float32).tolist() == [0, 3, 1, 4, 2, 5]
    assert cuda.from_device_like(buffer, fortran).tolist() == VALUES.tolist()


def test_any_buffer_and_an_offset_address_can_be_copied(cuda):
    buffer, result = cuda.to_device(b"abcdef"), bytearray(3)
    cuda.memcpy_dtoh(result, int(buffer) + 2)
    assert result == b"cde"


def test_pinned_copies_follow_the_stream(cuda):
    stream, source = cuda.Stream(), cuda.pagelocked_empty_like(VALUES)
    source[:] = VALUES
    result = cuda.pagelocked_zeros((2, 3), np.float32)
    assert not result.any()
    first, second = cuda.mem_alloc(VALUES.nbytes), cuda.mem_alloc_like(VALUES)
    cuda.memcpy_htod_async(first, source, stream)
    cuda.memcpy_dtod_async(second, first, VALUES.nbytes, stream)
    cuda.memcpy_dtoh_async(result, second, stream)
    stream.synchronize()
    assert stream.is_done()
    assert result.tolist() == VALUES.tolist()


def test_a_download_to_pageable_memory_blocks(cuda):
    stream, buffer, result = cuda.Stream(0), cuda.mem_alloc(VALUES.nbytes), np.zeros_like(VALUES)
    cuda.memcpy_htod_async(buffer, VALUES, stream)
    cuda.memcpy_dtoh_async(result, buffer, stream)
    assert result.tolist() == VALUES.tolist()


def test_events_order_streams_and_measure_time(cuda):
    first, second, buffer = cuda.Stream(), cuda.Stream(), cuda.mem_alloc(VALUES.nbytes)
    start, result = cuda.Event().record(first), cuda.pagelocked_empty_like(VALUES)
    cuda.memcpy_htod_async(buffer, VALUES, first)
    second.wait_for_event(cuda.Event(cuda.event_flags.DISABLE_TIMING).record(first))
    cuda.memcpy_dtoh_async(result, buffer, second)
    end = cuda.Event().record(second).synchronize()
    assert result.tolist() == VALUES.tolist()
    assert end.query()
    assert end.time_since(start) == start.time_till(end) > 0


def test_a_pinned_array_lives_through_its_views(cuda):
    array = cuda.pagelocked_empty((2, 3), np.float16)
    assert (array.shape, array.dtype) == ((2, 3), np.float16)
    assert isinstance(array.base, cuda.PagelockedHostAllocation)
    row = array[1]
    row[:] = 7
    del array
    gc.collect()
    assert row.tolist() == [7, 7, 7]


def test_managed_arrays_are_shared_with_the_device(cuda):
    everyone = cuda.mem_attach_flags.GLOBAL
    source = cuda.managed_empty_like(VALUES, mem_flags=everyone)
    target = cuda.managed_zeros((2, 3), np.float32, mem_flags=everyone)
    assert isinstance(target.base, cuda.DeviceAllocation)
    assert not target.any()
    source[...] = VALUES
    cuda.memcpy_dtod(target.base.get_device_pointer(), source.base, VALUES.nbytes)
    target.base.attach(everyone)
    cuda.Context.synchronize()
    assert target.tolist() == VALUES.tolist()
    with pytest.raises(cuda.LogicError):
        cuda.managed_empty(4, np.float32)  # the flags have no valid default


@stand_in_only  # pycuda 2026.1 raises SystemError here, on NumPy 2
def test_an_ordinary_array_can_be_page_locked(cuda):
    plain = cuda.aligned_zeros_like(VALUES)
    locked = cuda.register_host_memory(plain, cuda.mem_host_register_flags.DEVICEMAP)
    assert locked.ctypes.data == plain.ctypes.data
    assert plain.ctypes.data % 4096 == 0
    stream, buffer = cuda.Stream(), cuda.to_device(VALUES)
    cuda.memcpy_dtoh_async(locked, buffer, stream)
    stream.synchronize()
    assert plain.tolist() == VALUES.tolist()
    for refused in (plain, VALUES[:, ::2]):
        with pytest.raises(cuda.LogicError):
            cuda.register_host_memory(refused)


@pytest.mark.parametrize("bits", [8, 16, 32])
def test_memset_counts_elements_of_its_width(cuda, bits):
    buffer, stream = cuda.to_device(np.zeros(4, f"uint{bits}")), cuda.Stream()
    getattr(cuda, f"memset_d{bits}")(buffer, 2**bits - 2, 3)
    getattr(cuda, f"memset_d{bits}_async")(buffer, 7, 1, stream)
    assert cuda.from_device(buffer, 4, f"uint{bits}").tolist() == [7, 2**bits - 2, 2**bits - 2, 0]


def test_a_pointer_holder_passes_for_device_memory(cuda):
    buffer = cuda.to_device(VALUES)

    class Holder(cuda.PointerHolderBase):
        def get_pointer(self):
            return int(buffer) + 4

    assert cuda.from_device(Holder(), 2, np.float32).tolist() == [1, 2]
    assert cuda.mem_get_address_range(Holder()) == (int(buffer), VALUES.nbytes)


@pytest.mark.parametrize("steps", [["detach"], ["pop"], ["push", "pop", "detach"]], ids="-".join)
@stand_in_only  # the real one keeps a stack of its own, which this would leave out of step
def test_attaching_leaves_the_callers_context_current(cuda, steps):
    before, own = cuda.Context.get_current(), cuda.Device(0).make_context()
    attached = cuda.Context.attach()
    for step in steps:
        getattr(attached, step)()
    assert cuda.Context.get_current() == own
    own.pop()
    assert cuda.Context.get_current() == before
    own.detach()


def test_errors_can_be_caught_under_the_extensions_name(cuda):
    assert importlib.import_module("pycuda")._driver.LogicError is cuda.LogicError


def test_versions_and_attributes_can_be_read(cuda):
    assert cuda.get_version() >= (11, 0, 0)
    assert cuda.Device(0).multiprocessor_count > 0
    assert re.fullmatch(r"\w{4}:\w\w:\w\w\.\d", cuda.Device(0).pci_bus_id())


@pytest.mark.simulated
@pytest.mark.parametrize(("variable", "saved", "chosen"), [(None, "1\r\n", 1), ("2", "1", 2)])
def test_the_default_device_can_be_chosen(monkeypatch, tmp_path, variable, saved, chosen):
    (tmp_path / ".cuda_device").write_text(saved)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("CUDA_DEVICE", raising=False)
    if variable:
        monkeypatch.setenv("CUDA_DEVICE", variable)
    with simulate("11.4", devices=3):
        autoinit = importlib.import_module("pycuda.autoinit")
        assert autoinit.device == autoinit.driver.Device(chosen)


def test_device_and_context_describe_themselves(cuda):
    device = cuda.Context.get_device()
    assert device == cuda.Device(0)
    assert cuda.Device.count() >= 1
    assert device.name().isprintable()
    major = device.get_attribute(cuda.device_attribute.COMPUTE_CAPABILITY_MAJOR)
    assert device.compute_capability()[0] == major
    free, total = cuda.mem_get_info()
    assert 0 < free <= total == device.total_memory()


def test_a_context_of_ones_own_is_pushed_and_popped(cuda):
    outer = cuda.Context.get_current()
    context = cuda.Device(0).make_context()
    assert cuda.Context.get_current() == context != outer
    context.pop()
    assert cuda.Context.get_current() == outer
    context.detach()


def test_another_thread_has_to_push_the_context(cuda):
    context, seen = cuda.Context.get_current(), []

    def work():
        with pytest.raises(cuda.LogicError, match="invalid device context") as failure:
            cuda.mem_alloc(4)
        context.push()
        seen.extend([failure.type, cuda.from_device_like(cuda.to_device(VALUES), VALUES).sum()])
        context.pop()

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert seen == [cuda.LogicError, 15]


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("cuda.mem_alloc(0)", "cuda.LogicError"),
        ("cuda.mem_alloc(-4)", "OverflowError"),
        ("cuda.mem_alloc(4.0)", "TypeError"),
        ("cuda.mem_alloc(1 << 50)", "cuda.MemoryError"),
        ("cuda.pagelocked_empty(-4, np.float32)", "cuda.MemoryError"),
        ("cuda.memcpy_htod(buffer, np.zeros(1 << 20))", "cuda.LogicError"),
        ("cuda.memcpy_dtoh(np.zeros(1 << 20), buffer)", "cuda.LogicError"),
        ("cuda.memcpy_htod(buffer, VALUES[:, 1])", "ValueError"),
        ("cuda.memcpy_htod(buffer, [1.0])", "TypeError"),
        ("cuda.memcpy_htod_async(buffer, VALUES, 0)", "TypeError"),
        ("buffer.free(), buffer.free()", "cuda.LogicError"),
        ("cuda.Device(99)", "cuda.LogicError"),
    ],
)
def test_misuse_raises_pycudas_exception(cuda, statement, error):
    scope = {"cuda": cuda, "np": np, "VALUES": VALUES, "buffer": cuda.to_device(VALUES)}
    with pytest.raises(eval(error, scope)):
        eval(statement, scope)


@stand_in_only
def test_failures_name_their_cause(cuda):
    with pytest.raises(cuda.LogicError, match=r"8388608 bytes to copy.* holds 24 bytes"):
        cuda.memcpy_htod(cuda.to_device(VALUES), np.zeros(1 << 20))
    with pytest.raises(OverflowError, match="dynamic shape"):
        cuda.mem_alloc(-12)
    with pytest.raises(cuda.MemoryError, match="dynamic shape"):
        cuda.pagelocked_empty((-1, -1, 3), np.float32)
    with pytest.raises(AttributeError, match=r"trtcompat\[pycuda\]"):
        cuda.module_from_file  # noqa: B018
    with pytest.raises(NotImplementedError, match=r"trtcompat\[pycuda\]"):
        compiler.SourceModule("__global__ void nothing() {}")


def test_gpuarray_stores_and_returns_arrays(cuda, gpuarray):
    array = gpuarray.to_gpu(VALUES)
    assert (array.shape, array.size, array.nbytes, array.strides) == ((2, 3), 6, 24, (12, 4))
    assert array.ptr == int(array.gpudata) == array.__cuda_array_interface__["data"][0]
    assert array.copy().reshape(3, -1).get().tolist() == [[0, 1], [2, 3], [4, 5]]
    assert gpuarray.to_gpu(VALUES.T).get().tolist() == VALUES.T.tolist()
    assert gpuarray.zeros(3, np.int32).get().tolist() == [0, 0, 0]
    stream, other = cuda.Stream(), gpuarray.empty((2, 3), np.float32)
    other.set_async(VALUES * 2, stream)
    result = other.get_async(stream, cuda.pagelocked_empty_like(VALUES))
    stream.synchronize()
    assert result.tolist() == (VALUES * 2).tolist()
    with pytest.raises(ValueError, match="dtype"):
        other.set(VALUES.astype(np.float64))


@stand_in_only
@pytest.mark.parametrize("module", ["autoinit", "autoprimaryctx"])
def test_autoinit_shares_the_primary_context(cuda, module):
    primary = cuda.Context.get_current()
    autoinit = importlib.import_module(f"pycuda.{module}")
    autoinit.context.pop()
    assert (autoinit.context, autoinit.device) == (primary, cuda.Device(0))


@pytest.mark.simulated
def test_everything_is_freed_even_from_a_thread_without_the_context(cuda):
    machine = current_machine()
    handles = len(machine.objects)
    held = [cuda.mem_alloc(4), cuda.pagelocked_empty(4, np.int8), cuda.Stream(), cuda.Event()]
    assert (len(machine.memory.blocks), len(machine.objects)) == (2, handles + 2)
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()
    assert (len(machine.memory.blocks), len(machine.objects)) == (0, handles)


@pytest.mark.simulated
@pytest.mark.parametrize("release", ["11.8", "12", "13"])
def test_every_cuda_python_release_can_serve(release):
    with simulate("11.4", cuda_python=release):  # noqa: SIM117
        with swapped_in([make_pycuda(import_driver(), private_context=True)], {"pycuda"}):
            cuda = importlib.import_module("pycuda.autoinit").driver
            assert cuda.from_device_like(cuda.to_device(VALUES), VALUES).sum() == 15
