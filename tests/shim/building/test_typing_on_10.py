"""On 10.x strong typing is the network's choice, and the shim must not break what works unaided."""

import numpy as np
import pytest

from tests.shim.building.old_style import parse, start
from tests.support import models
from tests.support.models import T, node, onnx_model
from trtcompat.backends.library import library_of

pytestmark = [pytest.mark.simulated, pytest.mark.versions("10.16")]

QUANTIZED = onnx_model(
    [
        node("QuantizeLinear", ["x", "step", "zero"], ["integers"]),
        node("DequantizeLinear", ["integers", "step", "zero"], ["y"]),
    ],
    [("x", T.FLOAT, [1, 4])],
    [("y", T.FLOAT, [1, 4])],
    step=np.float32(0.5),
    zero=np.int8(0),
)


def mask(trt, *names):
    return sum({1 << int(getattr(trt.NetworkDefinitionCreationFlag, name)) for name in names})


def test_assigned_output_types_survive_reordering_without_new_layers(trt8, trt):
    builder, network, config = parse(trt8, models.subtract())
    config.set_flag(trt8.BuilderFlag.INT8)
    for tensor, dtype in zip(map(network.get_output, (0, 1)), (trt8.int8, trt8.float16)):
        tensor.dtype, tensor.dynamic_range = dtype, (-127, 127)
    engine = builder.build_engine(network, config)
    types = [(name, engine.get_binding_dtype(name)) for name in engine][2:]
    assert types == [("difference", trt8.float16), ("positive", trt8.int8)]
    assert network.get_output(0).dtype == trt8.int8


@pytest.mark.parametrize("assigned", [None, "float16"])
def test_the_result_of_a_half_input_is_float_unless_assigned(trt8, assigned):
    builder, network, config = start(trt8)
    config.set_flag(trt8.BuilderFlag.FP16)
    x = network.add_input("x", trt8.float16, (1, 4))
    y = network.add_activation(x, trt8.ActivationType.RELU).get_output(0)
    if assigned:
        y.dtype = trt8.float16
    network.mark_output(y)
    engine = builder.build_engine(network, config)
    assert engine.get_binding_dtype(1) == getattr(trt8, assigned or "float32")


@pytest.mark.parametrize(
    ("era", "names", "strong"),
    [
        (8, ["EXPLICIT_BATCH"], False),
        (8, ["STRONGLY_TYPED"], True),
        (9, ["EXPLICIT_BATCH", "STRONGLY_TYPED"], True),
        (11, [], True),
        (11, ["STRONGLY_TYPED"], True),
    ],
)
def test_qdq_layers_build_in_either_kind_of_network(trt, written_for, era, names, strong):
    trt = written_for(era)
    builder, network, config = parse(trt, QUANTIZED, mask(trt, *names))
    assert network.get_flag(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED) == strong
    assert builder.build_serialized_network(network, config) is not None


@pytest.mark.versions("11.4")
@pytest.mark.parametrize("eras", [(10,), (8, 10)])
@pytest.mark.parametrize("as_mask", [True, False])
def test_explicit_batch_in_a_script_for_10_is_not_strong_typing(trt, written_for, eras, as_mask):
    for era in eras:
        trt = written_for(era)
    flag = trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH
    builder, network, config = start(trt, 1 << int(flag) if as_mask else flag)
    a, b = (network.add_input(name, getattr(trt, name), (2,)) for name in ("float32", "float16"))
    network.mark_output(network.add_elementwise(a, b, trt.ElementWiseOperation.SUM).get_output(0))
    assert builder.build_serialized_network(network, config) is not None


@pytest.mark.versions("10.16", "11.4")
def test_the_overload_with_kernel_text_reaches_tensorrt(trt, written_for, monkeypatch):
    own, seen = trt.Builder.build_serialized_network, []

    def overloaded(self, network, config, *more):
        seen.append(more)
        return own(self, network, config)

    builder, network, config = parse(written_for(8), models.relu((1, 3)))
    snapshot = library_of(trt)._snapshot._classes[trt.Builder]
    monkeypatch.setitem(snapshot, "build_serialized_network", overloaded)
    assert builder.build_serialized_network(network, config, kernel_text=None) is not None
    assert builder.build_serialized_network(network, config) is not None
    assert seen == [(None,), ()]


def implicit(trt, max_batch_size):
    builder, network, config = start(trt, 0)
    builder.max_batch_size = max_batch_size
    x = network.add_input("x", trt.float32, (3,))
    layer = network.add_activation(x, trt.ActivationType.RELU)
    layer.get_output(0).name = "y"
    network.mark_output(layer.get_output(0))
    return builder, network, config


def test_the_dla_is_refused_or_left_for_a_varying_batch(trt8, said):
    builder, network, config = implicit(trt8, 4)
    config.default_device_type = trt8.DeviceType.DLA
    assert builder.build_engine(network, config) is None
    assert "Set max_batch_size to 1" in said()
    config.set_flag(trt8.BuilderFlag.GPU_FALLBACK)
    builder.build_engine(network, config)  # which the simulator, having no DLA, then refuses
    assert "falls back to the GPU" in said()


def test_implicit_batch_keeps_the_settings_and_build_engine_the_core(trt8, monkeypatch):
    seen = {}
    own = library_of(trt8)._snapshot._classes[trt8.Builder]["build_serialized_network"]
    pool, feature = (
        trt8.MemoryPoolType.DLA_MANAGED_SRAM,
        trt8.PreviewFeature.ALIASED_PLUGIN_IO_10_03,
    )

    def spy(self, network, config):
        seen["device"] = config.get_device_type(network[0]).name
        seen.update(pool=config.get_memory_pool_limit(pool), on=config.get_preview_feature(feature))
        config.reset_device_type(network[0])  # the simulator has no DLA
        return own(self, network, config)

    builder, network, config = implicit(trt8, 1)
    snapshot = library_of(trt8)._snapshot._classes[trt8.Builder]
    monkeypatch.setitem(snapshot, "build_serialized_network", spy)
    monkeypatch.setattr(trt8.Runtime, "DLA_core", property(fset=lambda _, n: seen.update(core=n)))
    config.DLA_core = 1
    config.set_device_type(network[0], trt8.DeviceType.DLA)
    config.set_memory_pool_limit(pool, 1 << 19)
    config.set_preview_feature(feature, True)
    assert builder.build_engine(network, config) is not None
    assert seen == {"device": "DLA", "pool": 1 << 19, "on": True, "core": 1}
