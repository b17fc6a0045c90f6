"""Arrays on the GPU: ours, and other libraries' through DLPack and the CUDA array interface."""

import types

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import trtcompat
from tests.support import models
from tests.support.models import batches, noise

pytestmark = pytest.mark.versions("8.5", "11.4")


@pytest.fixture
def engine(stack):
    return stack.engine(models.subtract(("n", 3)), batches(1, 4, 20_000, "a", "b"))


def on_device(engine, array):
    return engine.run({"a": array, "b": np.zeros_like(array)}, on_device=True)["difference"]


def by_interface(array, **changes):
    interface = {**array.__cuda_array_interface__, **changes}
    return types.SimpleNamespace(owner=array, __cuda_array_interface__=interface)


def by_dlpack(array, device=None):
    return types.SimpleNamespace(
        __dlpack__=array.__dlpack__, __dlpack_device__=lambda: device or array.__dlpack_device__()
    )


@pytest.mark.parametrize("wrap", [lambda array: array, by_interface, by_dlpack])
def test_device_arrays_go_in_and_come_out(engine, wrap):
    if wrap is by_dlpack and not hasattr(np.ndarray, "__dlpack__"):
        pytest.skip("exporting through DLPack needs NumPy 1.22")
    b = noise(4, 3, seed=99)
    target = on_device(engine, b)
    for seed in range(12):
        a = noise(4, 3, seed=seed)
        wrapped = wrap(target)
        feeds = {"a": wrap(on_device(engine, a)), "b": b}
        outputs = engine.run(feeds, out={"difference": wrapped}, on_device=True)
        assert outputs["difference"] is wrapped
        assert_array_equal(target.numpy(), a - b)
        assert isinstance(outputs["positive"], trtcompat.DeviceArray)
        assert_array_equal(outputs["positive"].numpy(), np.maximum(a - b, 0))


def test_device_outputs_are_fresh_and_outlive_the_engine(engine):
    arrays = [on_device(engine, np.full((1, 3), n, np.float32)) for n in range(9)]
    engine.close()
    assert [array.numpy().tolist() for array in arrays] == [[[n] * 3] for n in range(9)]


def test_graphs_keep_addresses_apart(engine):
    hosts = [noise(4, 3, seed=seed) for seed in range(3)]
    arrays = [on_device(engine, host) for host in hosts]
    for i, j in [(0, 1), (1, 0), (2, 1)] * 6:
        difference = engine.run({"a": arrays[i], "b": arrays[j]})["difference"]
        assert_array_equal(difference, hosts[i] - hosts[j])


def test_an_output_may_overwrite_an_input(engine):
    total, step = on_device(engine, np.zeros((4, 3), np.float32)), np.ones((4, 3), np.float32)
    for _ in range(5):
        engine.run({"a": total, "b": step}, out={"difference": total})
    assert_array_equal(total.numpy(), -5 * step)


def test_unaligned_device_arrays(engine):
    host = noise(4, 3)
    whole = on_device(engine, host)
    address = whole.__cuda_array_interface__["data"][0]
    second, last = (
        by_interface(whole, data=(address + 12 * i, False), shape=(1, 3)) for i in (1, 3)
    )
    engine.run({"a": second, "b": np.ones((1, 3))}, out={"difference": last})
    assert_array_equal(whole.numpy(), [*host[:3], host[1] - 1])


def test_unsuitable_device_arrays_are_refused(engine):
    array = on_device(engine, noise(3, 3))
    for unsuitable, message in [
        (by_interface(array, strides=(4, 12)), "not C-contiguous"),
        (by_interface(array, typestr="<i4"), "is int32, but must be float32"),
        (by_dlpack(array, device=(2, 1)), "on GPU 1, but the engine is on GPU 0"),
    ]:
        with pytest.raises(trtcompat.InputError, match=message):
            engine.run({"a": unsuitable, "b": array})


@pytest.mark.gpu
def test_torch_tensors_are_taken_in_stream_order(engine):
    torch = pytest.importorskip("torch")
    b = torch.zeros(4, 3, device="cuda")
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            a = torch.zeros(4, 3, device="cuda")
            for n in range(1, 6):
                torch.cuda._sleep(20_000_000)
                a.fill_(n)
                outputs = engine.run({"a": a, "b": b}, on_device=True)
                assert torch.from_dlpack(outputs["difference"]).tolist() == [[n] * 3] * 4
    out = {"difference": torch.empty(4, 3, device="cuda")}
    engine.run({"a": torch.nn.Parameter(b + 7, requires_grad=False), "b": b}, out=out)
    assert out["difference"].tolist() == [[7] * 3] * 4
    with pytest.raises(trtcompat.InputError, match="not C-contiguous"):
        engine.run({"a": torch.ones(3, 4, device="cuda").T, "b": b})
    assert engine.run({"a": torch.ones(1, 3), "b": b[:1]})["positive"].tolist() == [[1] * 3]


@pytest.mark.gpu
def test_an_output_is_not_reused_while_torch_still_reads_it(engine):
    torch = pytest.importorskip("torch")
    copies = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for n in range(12):
            tensor = torch.from_dlpack(on_device(engine, np.full((4, 3), n, np.float32)))
            torch.cuda._sleep(20_000_000)
            copies.append(tensor.clone())
        assert [copy[0, 0].item() for copy in copies] == list(range(12))


@pytest.mark.gpu
@pytest.mark.parametrize("wrap", [lambda array: array, by_interface])
def test_cupy_arrays_are_taken_in_stream_order(engine, wrap):
    cupy = pytest.importorskip("cupy")
    stall = cupy.RawKernel(
        'extern "C" __global__ void stall() { for (auto t = clock64(); clock64() < t + 2e7;); }',
        "stall",
    )
    with cupy.cuda.Stream(non_blocking=True):
        a = cupy.zeros((4, 3), "float32")
        for n in range(1, 6):
            stall((1,), (1,), ())
            a.fill(n)
            outputs = engine.run({"a": wrap(a), "b": np.zeros((4, 3))}, on_device=True)
            assert cupy.asarray(outputs["difference"]).tolist() == [[n] * 3] * 4


@pytest.mark.parametrize("rows", [2, 20_000])
def test_any_mix_of_arrays_in_runs_of_repeated_calls(stack, rows):
    """Repeated calls take a shortcut, which must notice each change of argument."""
    engine = stack.engine(models.subtract(("n", 3)), batches(1, 4, 20_000, "a", "b"))
    filler = stack.engine(models.subtract(("n", 3)), batches(1, 4, 20_000, "a", "b"))
    zeros = np.zeros((rows, 3), np.float32)

    def arrays():
        host = [zeros.copy(), zeros.copy("F"), engine.pinned_empty(zeros.shape, zeros.dtype)]
        return [*host, on_device(filler, zeros), on_device(filler, zeros)]

    inputs, random = arrays(), np.random.default_rng(0)
    outs = [None, {}, *({"difference": d, "positive": p} for d, p in zip(arrays(), arrays()))]
    a, out, replays = inputs[0], None, 0
    for n in range(150):
        if n % 6 == 0:
            a = inputs[random.integers(len(inputs))]
        if n % 10 == 0:
            out = outs[random.integers(len(outs))]
        filler.run({"a": zeros + n, "b": zeros}, out={"difference": a})
        replays += any(runner.replay for runner in engine._pool._runners)
        outputs = engine.run({"a": a, "b": zeros + 2 * n}, out=out)
        assert all(outputs[name] is array for name, array in (out or {}).items())
        assert np.array_equal(outputs["difference"], zeros - n)
        assert np.array_equal(outputs["positive"], zeros)
    assert replays > 20 or stack.provider.driver is None
