"""torch's CUDA tensors as an engine's buffers. With --gpu, real torch must do the same."""

import copy
import gc
import io
import threading

import numpy as np
import pytest

import trtcompat
from tests.support import models
from tests.testing.workbench import build_plan, load
from trtcompat.testing import simulate
from trtcompat.testing.unsimulated import watching

torch = pytest.importorskip("torch")

pytestmark = [pytest.mark.versions("11.4"), pytest.mark.filterwarnings("ignore:.*torch.jit")]
X = np.array([[-1, 2, -3], [4, -5, 6]], np.float32)
Y = np.maximum(X, 0).tolist()


@pytest.fixture
def context(trt):
    return load(trt, build_plan(trt, models.relu((2, 3)))).create_execution_context()


def scripted():
    """A TorchScript file's module that gives a copy of its input."""
    module, file = torch.nn.Linear(3, 3, bias=False).requires_grad_(False), io.BytesIO()
    torch.nn.init.eye_(module.weight)
    torch.jit.save(torch.jit.trace(module, torch.ones(3)), file)
    file.seek(0)
    loaded = torch.jit.load(file, map_location="cuda")
    assert loaded.weight.is_cuda
    return loaded


def enqueue(context, x, y, stream):
    assert context.set_tensor_address("x", x.data_ptr())
    assert context.set_tensor_address("y", y.data_ptr())
    assert context.execute_async_v3(stream.cuda_stream)


@pytest.mark.parametrize(
    "move",
    [
        lambda x: x.cuda(),
        lambda x: x.to("cuda:0", torch.float32),
        lambda x: x.to(device=torch.device("cuda"), non_blocking=True),
        lambda x: x.pin_memory().to(0),
        lambda x: x.type_as(torch.ones(1, device="cuda")),
        lambda x: torch.as_tensor(x.numpy(), device="cuda"),
        lambda x: torch.empty(2, 3, device="cuda").copy_(x),
        lambda x: torch.stack([x.cuda() * 0, x.cuda() * 1])[1],
        lambda x: copy.deepcopy(x.cuda()),
        lambda x: x.type(torch.cuda.FloatTensor),
        lambda x: x.type(x.cuda().type()),
        lambda x: scripted().forward(x.cuda()),
        lambda x: torch.jit.trace(torch.abs, x)(x.cuda()).copysign(x.cuda()),
    ],
)
def test_an_engine_reads_and_writes_tensors(context, move):
    source = torch.tensor(X)
    x = move(source)
    y = torch.zeros_like(x)
    assert (x.is_cuda, y.device, source.is_cuda) == (True, torch.device("cuda", 0), False)
    source.zero_()
    assert context.execute_v2([x.data_ptr(), y.data_ptr()])
    assert (y.cpu().numpy().tolist(), y.cpu().is_cuda) == (Y, False)


def test_a_storage_is_where_its_tensor_is(context):
    x, y = torch.tensor(X).cuda(), torch.zeros(3, 3).cuda()[1:]
    assert y.untyped_storage().data_ptr() == y.data_ptr() - 12
    assert y.untyped_storage().device == y.device
    assert context.execute_v2([x.untyped_storage().data_ptr(), y.data_ptr()])
    assert y.tolist() == Y
    assert not torch.ones(1).untyped_storage().is_cuda


@pytest.mark.slow
def test_a_module_on_the_device_can_be_exported(trt):
    x = torch.tensor(X).cuda()
    module = torch.nn.Linear(3, 2).cuda()
    assert torch.export.export(module, (x,)).module()(x).tolist() == module(x).tolist()


def test_a_number_names_a_gpu(trt):
    assert torch.ones(2).to(torch.device(0)).device == torch.device("cuda", 0)


def test_a_cuda_tensor_is_no_numpy_array(trt):
    with pytest.raises(TypeError, match=r"Tensor.cpu\(\)"):
        torch.ones(2).cuda().numpy()


def test_torch_follows_the_engine_on_its_own_stream(context):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        assert torch.cuda.current_stream() == stream
        x, y = torch.tensor(X).cuda(), torch.zeros(2, 3, device="cuda")
        enqueue(context, x, y, stream)
        del x  # torch's allocator keeps the memory
        gc.collect()
        assert y.tolist() == Y


@pytest.mark.simulated
def test_a_missing_wait_shows(context):
    x, y, stream = torch.tensor(X).cuda(), torch.zeros(2, 3).cuda(), torch.cuda.Stream()
    enqueue(context, x, y, stream)
    assert not y.any()
    torch.cuda.current_stream().wait_stream(stream)
    assert y.tolist() == Y


@pytest.mark.simulated
def test_host_memory_a_small_buffer_and_a_stale_pointer_fail(context):
    x, moved = torch.tensor(X).cuda(), torch.zeros(6).cuda()
    stale = moved.data_ptr()
    moved.resize_(1000)
    for y in (torch.zeros(6).data_ptr(), torch.zeros(5).cuda().data_ptr(), stale):
        assert not context.execute_v2([x.data_ptr(), y])
    assert context.execute_v2([x.data_ptr(), moved.data_ptr()])


def test_modules_checkpoints_and_threads_reach_the_device(trt):
    module, file, found = torch.nn.Linear(3, 2).to("cuda"), io.BytesIO(), []
    torch.save(torch.tensor(X), file)
    file.seek(0)
    x = torch.load(file, map_location="cuda:0")
    thread = threading.Thread(target=lambda: found.append(module(x).is_cuda))
    thread.start()
    thread.join()
    assert (x.is_cuda, module.weight.is_cuda, found) == (True, True, [True])
    assert not module.cpu().weight.is_cuda


def test_events_and_the_devices_description(trt):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    end.record()
    torch.cuda.synchronize()
    assert start.elapsed_time(end) >= 0
    assert torch.cuda.is_available()
    assert torch.backends.cuda.is_built()
    assert int(torch.version.cuda.split(".")[0]) >= 11
    assert torch.cuda.get_device_properties(0).name == torch.cuda.get_device_name("cuda:0")


def test_the_library_takes_and_gives_tensors(trt):
    with trtcompat.build(models.relu((2, 3))) as engine:
        y = engine.run({"x": torch.tensor(X).cuda()}, on_device=True)["y"]
        shared = torch.from_dlpack(y)
        assert (shared.is_cuda, shared.tolist()) == (True, Y)


@pytest.mark.simulated
def test_torch_is_itself_again_afterwards():
    def state():
        return torch.cuda.is_available, torch.version.cuda, torch.jit.load, threading.Thread.start

    before = state()
    with simulate("8.6"):
        x = torch.ones(2).cuda()
        with pytest.raises(NotImplementedError, match="not simulated"):
            torch.cuda.CUDAGraph()
    assert (x.is_cuda, state()) == (False, before)


def test_the_calls_that_surround_an_inference_work(trt):
    x, stream = torch.ones(2, device="cuda"), torch.cuda.Stream()
    torch.cuda.reset_peak_memory_stats()
    with torch.cuda.device_of(x), torch.cuda.stream(stream), torch.cuda.nvtx.range("infer"):
        assert torch.cuda.current_stream() == stream
    assert stream.device == x.device
    assert torch.cuda.is_initialized()
    assert torch.cuda.get_device_properties(x.device).multi_processor_count > 0


def autocast():
    with torch.autocast("cuda"):
        assert (torch.eye(2).cuda() @ torch.eye(2).cuda()).dtype == torch.float16


def statistics():
    assert torch.cuda.max_memory_allocated() > 0


@pytest.mark.simulated
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "use",
    [
        lambda: torch.cuda.FloatTensor([1, 2]),
        lambda: torch.cuda.is_current_stream_capturing(),
        lambda: torch.utils.dlpack.to_dlpack(torch.ones(1).cuda()),
        autocast,
        statistics,
    ],
)
def test_a_part_of_torch_that_needs_cuda_itself_is_not_the_projects_fault(trt, use):
    with watching() as watch, pytest.raises((TypeError, RuntimeError, AssertionError)) as caught:
        use()
    assert watch.reason(caught.value)
