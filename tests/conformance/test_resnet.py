"""A real network against onnxruntime. $TRTCOMPAT_RESNET names a pretrained export to use."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks import models as benchmark_models
from tests.builder.models import relative_error
from tests.support import models
from tests.support.captures import can_capture_beside_threads, waits_for_the_device
from tests.support.stack import graph_launches

pytestmark = pytest.mark.gpu


@functools.lru_cache(maxsize=None)
def resnet():
    path = os.environ.get("TRTCOMPAT_RESNET")
    model = Path(path).read_bytes() if path else benchmark_models.resnet18()
    images = models.noise(16, 3, 224, 224)
    return model, images, models.reference(model, {"x": images})["y"]


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 5e-3), ("fp16", 2e-2)])
def test_resnet_agrees_with_onnxruntime(stack, precision, tolerance):
    model, images, expected = resnet()
    profile = models.batches(1, 1, 16, rest=(3, 224, 224))
    engine = stack.load(stack.plan(model, profile, precision=precision))
    spans = [(0, 16), (3, 4), (8, 16), (4, 5)] * 3 + [(i, i + 1) for i in range(16)] * 5
    feeds = [{"x": images[start:stop]} for start, stop in spans]
    for results in (engine.map(feeds), map(engine.run, feeds)):
        for (start, stop), outputs in zip(spans, results):
            assert relative_error(outputs["y"], expected[start:stop]) < tolerance
    assert graph_launches(engine) > 0


def test_threads_get_graphs_and_disturb_no_wait_for_the_device(stack):
    model, images, expected = resnet()
    profile = models.batches(1, 1, 16, rest=(3, 224, 224))
    engine = stack.load(stack.plan(model, profile, precision="fp16"), cuda_graphs=True)
    spans = [slice(n % 15, n % 15 + 1 + n % 2) for n in range(120)]
    with waits_for_the_device(stack) as statuses, ThreadPoolExecutor(4) as threads:
        results = list(threads.map(engine, [images[span] for span in spans]))
    assert statuses == {0}
    assert max(relative_error(y, expected[span]) for y, span in zip(results, spans)) < 2e-2
    assert graph_launches(engine) > 0 or not can_capture_beside_threads(stack)


def test_stored_kernels_disturb_no_wait_for_the_device(stack, tmp_path):
    model, images, expected = resnet()
    plan = stack.plan(model, models.batches(1, 1, 16, rest=(3, 224, 224)), precision="fp16")
    with waits_for_the_device(stack) as statuses:
        for _ in range(3):
            with stack.load(plan, kernel_cache=tmp_path, cuda_graphs=True) as engine:
                assert relative_error(engine(images[:1]), expected[:1]) < 2e-2
    assert statuses == {0}
