"""Old scripts' models on a real GPU. Skipped on TensorRT 8, where the shim changes nothing."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.models import resnet18, transformer
from tests.shim.building import lenet
from tests.shim.building.old_style import add_profile, noise, parse, relative_error, run, start
from tests.shim.building.test_precision import SPELLINGS
from tests.support import models

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("without_bindings")]

LOADER = """
import sys, numpy, trtcompat
trtcompat.install(written_for=8)
import tensorrt as trt
from tests.shim.building import lenet, old_style

with open(sys.argv[1], "rb") as plan:
    engine = trt.Runtime(trt.Logger()).deserialize_cuda_engine(plan.read())
print(engine.name, engine.max_batch_size, engine.get_binding_shape("image"))
numpy.save(sys.argv[2], old_style.run(engine, {"image": lenet.IMAGES}, 5)["digit"])
"""


def build_lenet(trt, max_batch_size, half=False):
    builder, network, config = start(trt, flags=0)
    lenet.populate(trt, network)
    network.name = "lenet"
    builder.max_batch_size = max_batch_size
    config.max_workspace_size = 1 << 20
    if half:
        config.set_flag(trt.BuilderFlag.FP16)
    return builder.build_engine(network, config)


@pytest.mark.parametrize(("max_batch_size", "half"), [(1, False), (8, False), (8, True)])
def test_lenet_runs_any_batch_up_to_its_maximum(trt8, max_batch_size, half):
    engine = build_lenet(trt8, max_batch_size, half)
    for batch in {1, min(5, max_batch_size)}:
        images = lenet.IMAGES[:batch]
        digits = run(engine, {"image": images}, batch)["digit"]
        assert relative_error(digits, lenet.expected(images)) < 5e-3


def test_lenet_keeps_its_implicit_batch_in_another_process(trt8, tmp_path):
    plan, result = tmp_path / "lenet.engine", tmp_path / "digits.npy"
    plan.write_bytes(build_lenet(trt8, 8).serialize())
    command = [sys.executable, "-c", LOADER, plan, result]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[3], text=True)
    assert printed.splitlines()[-1] == "lenet 8 (1, 28, 28)"
    assert relative_error(np.load(result), lenet.expected(lenet.IMAGES)) < 5e-3


def test_resnet_in_fp16(trt8):
    model, feeds = resnet18(batch=2), {"x": noise(2, 3, 224, 224)}
    engine = SPELLINGS[0](trt8, *parse(trt8, model))
    error = relative_error(run(engine, feeds)["y"], models.reference(model, feeds)["y"])
    print(f"relative error {error:.1e}, plan of {engine.serialize().nbytes} bytes")
    assert error < 5e-3
    assert engine.serialize().nbytes < 0.65 * len(model)


@pytest.mark.parametrize("half", [False, True])
def test_a_token_model_takes_int32_ids(trt8, half):
    model = transformer(layers=2, width=64, vocabulary=512)
    builder, network, config = parse(trt8, model)
    shapes = [(1, 4), (2, 16), (4, 32)]
    add_profile(builder, config, ids=shapes, mask=shapes)
    if half:
        config.set_flag(trt8.BuilderFlag.FP16)
    engine = builder.build_engine(network, config)
    assert list(engine) == ["ids", "mask", "y"]
    ids = np.random.default_rng(0).integers(0, 512, (3, 12))
    feeds = {"ids": ids, "mask": (np.arange(12) < [[12], [7], [3]]).astype(np.int64)}
    y = run(engine, {name: array.astype(np.int32) for name, array in feeds.items()})["y"]
    error = relative_error(y, models.reference(model, feeds)["y"])
    print(f"relative error {error:.1e}, plan of {engine.serialize().nbytes} bytes")
    assert error < 1e-2
