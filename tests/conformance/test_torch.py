"""An engine among torch's modules, streams and graphs.

Random numbers come from the CPU: a capture that fails leaves torch's CUDA generator unusable.
"""

import copy
import time

import pytest

import trtcompat
from benchmarks.models import resnet18
from tests.builder.models import relative_error
from tests.support import models
from tests.support.models import T, batches

pytestmark = [pytest.mark.versions("11.4"), pytest.mark.slow]


@pytest.fixture
def torch(stack):
    return pytest.importorskip("torch")


def module_of(stack, model, *profiles):
    return trtcompat.torch.EngineModule(stack.engine(model, *profiles))


def test_inputs_and_outputs_go_by_position_or_by_name(stack, torch):
    module = module_of(stack, models.subtract())
    a, b = torch.randn(2, 2, 3).cuda()  # b is not aligned
    expected = {"difference": a - b, "positive": (a - b).relu()}
    names = [spec.name for spec in module.engine.outputs]
    for _ in range(4):
        results = [dict(zip(names, module(a, b))), module(b=b, a=a), module(a, b=b)]
        for outputs in [*results, module({"b": b, "a": a}), copy.deepcopy(module)(a=a, b=b)]:
            torch.testing.assert_close(outputs, expected)


def test_tensors_as_models_make_them(stack, torch):
    module = module_of(stack, models.relu(), batches(0, 4, 8))
    x = torch.randn(3, 3).cuda()
    for given in [x, x.T, x.half(), torch.nn.Parameter(x), x[:0], x[1:]] * 3:
        assert torch.equal(module(given), given.float().relu())
    for bad, message in [((x.cpu(),), "Move it"), ((x.double(),), "float64"), ((x, x), "once")]:
        with pytest.raises(trtcompat.InputError, match=message):
            module(*bad)


def test_bfloat16_and_shape_tensors(stack, torch):
    x = torch.randn(4).cuda().bfloat16()
    assert torch.equal(module_of(stack, models.cast(T.BFLOAT16, T.FLOAT))(x), x.float())
    assert torch.equal(module_of(stack, models.cast(T.FLOAT, T.BFLOAT16))(x), x)
    module = module_of(stack, models.expand(), {"to": ((1, 2), (2, 3), (4, 5))})
    for to in [[2, 3], torch.tensor([4, 5]), torch.tensor([1, 2]), torch.tensor([2, 2]).cuda()]:
        y = module(to, torch.ones(1, 1, device="cuda"))
        assert torch.equal(y.cpu(), torch.ones(*map(int, to)))


@pytest.mark.parametrize("has_dlpack", [True, False])
def test_an_output_that_the_data_sizes(stack, torch, monkeypatch, has_dlpack):
    if stack.library.can.compiles_at_run_time:
        pytest.skip("TensorRT-RTX builds no data-dependent shapes")

    def refuse(*arguments, **keywords):
        raise BufferError

    if not has_dlpack:
        monkeypatch.setattr(trtcompat.DeviceArray, "__dlpack__", refuse)
    module = module_of(stack, models.nonzero(), batches(1, 4, 1000, rest=()))
    assert module(x=torch.tensor([0.0, 1, 0, 2], device="cuda"))["indices"].tolist() == [[1, 3]]


@pytest.mark.parametrize("side", [False, True], ids=["default stream", "side stream"])
@pytest.mark.gpu
def test_it_follows_the_current_stream_and_does_not_wait(stack, torch, side):
    module = module_of(stack, models.relu((2, 3)))
    with torch.cuda.stream(torch.cuda.Stream() if side else None):
        x = module(torch.zeros(2, 3, device="cuda") + 1) - 1
        torch.cuda._sleep(1_000_000_000)
        for _ in range(20):
            x = module(x + 1)
        assert not torch.cuda.current_stream().query()
        assert x.unique().tolist() == [20]


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.gpu
def test_inside_a_torch_graph(stack, torch, warm):
    module = module_of(stack, models.linear(), batches(1, 4, 8))
    x, graph = torch.ones(2, 3, device="cuda"), torch.cuda.CUDAGraph()
    if warm:
        module(x)
    would_spoil = stack.library.can.compiles_at_run_time and not warm
    with torch.cuda.graph(graph, capture_error_mode="thread_local" if would_spoil else "global"):
        y = module(x * 2) + module(x)
    for n in range(4):
        assert module(torch.ones(7, 3, device="cuda")).tolist() == [[2, 0]] * 7
        x.fill_(n)
        graph.replay()
        assert y.tolist() == [[6 * n, 0]] * 2


@pytest.mark.parametrize("sizes", [[2], [1, 3, 2]], ids=["static", "dynamic"])
@pytest.mark.gpu
def test_a_graph_for_each_batch_size_of_a_model_that_is_yet_to_be_compiled(stack, torch, sizes):
    images = [(n, 3, 224, 224) for n in (1, 2, 4)]
    model, profiles = (resnet18(2), []) if sizes == [2] else (resnet18(), [{"x": images}])
    module = trtcompat.torch.EngineModule(stack.engine(model, *profiles, kernel_cache=False))
    graphs = []
    for n in sizes:
        x, graph = torch.zeros(n, 3, 224, 224, device="cuda"), torch.cuda.CUDAGraph()
        module(x)
        with torch.cuda.graph(graph):
            graphs.append((graph, x, module(x)))
            time.sleep(0.3)  # for any work that the warm-up left to other threads
    for graph, x, y in graphs:
        given = models.noise(*x.shape)
        x.copy_(torch.from_numpy(given))
        graph.replay()
        expected = models.reference(model, {"x": given})["y"]
        assert relative_error(y.cpu().numpy(), expected) < 5e-3


@pytest.mark.gpu
def test_under_torch_compile(stack, torch):
    module = module_of(stack, models.relu((2, 3)))
    compiled = torch.compile(lambda x: module(x * 2) + 1, backend="eager")
    for x in torch.randn(4, 2, 3).cuda():
        assert torch.equal(compiled(x), (x * 2).relu() + 1)
