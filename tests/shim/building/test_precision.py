import numpy as np
import pytest

from tests.shim.building.old_style import (
    add_profile,
    noise,
    parse,
    perceptron,
    relative_error,
    run,
    start,
)
from tests.support import models
from tests.support.models import T, node, onnx_model
from trtcompat.backends.library import library_of

pytestmark = pytest.mark.versions("11.4")

WIDE = perceptron(width=512)


def by_flag(trt, builder, network, config):
    config.set_flag(trt.BuilderFlag.FP16)
    return builder.build_engine(network, config)


def by_mask(trt, builder, network, config):
    config.flags |= 1 << int(trt.BuilderFlag.FP16)
    return builder.build_engine(network, config)


def by_mode(trt, builder, network, config):
    builder.fp16_mode = True
    return builder.build_cuda_engine(network)


def by_setter(trt, builder, network, config):
    builder.set_half2_mode(True)
    return builder.build_cuda_engine(network)


SPELLINGS = [by_flag, by_mask, by_mode, by_setter]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_of_fp16_casts_inside_and_keeps_the_io_types(
    strongly_typed, written_for, spelling
):
    trt = written_for(4)
    builder, network, config = parse(trt, WIDE)
    engine = spelling(trt, builder, network, config)
    unpatched = library_of(trt).unpatched(network)
    casts = [
        unpatched.get_layer(index) for index in range(network.num_layers, unpatched.num_layers)
    ]
    assert trt.float16 in [cast.get_output(0).dtype for cast in casts]
    feeds = {"x": noise(8, 512)}
    y = run(engine, feeds)["y"]
    assert y.dtype == np.float32
    assert relative_error(y, models.reference(WIDE, feeds)["y"]) < 5e-3


@pytest.mark.real_builder
def test_fp16_may_be_set_before_parsing_and_cleared_for_another_build(written_for):
    trt = written_for(10)
    builder, network, config = start(trt)
    config.set_flag(trt.BuilderFlag.FP16)
    assert trt.OnnxParser(network, builder.logger).parse(WIDE)
    names = [layer.name for layer in network]
    assert builder.build_serialized_network(network, config).nbytes < 0.65 * len(WIDE)
    config.clear_flag(trt.BuilderFlag.FP16)
    assert builder.build_serialized_network(network, config).nbytes > len(WIDE)
    assert [layer.name for layer in network] == names
    assert network[-1].name == network.get_layer(network.num_layers - 1).name == names[-1]


def pin_products(trt, network, pin):
    for layer in network:  # each pin must outlive this Python object
        if layer.type == trt.LayerType.MATRIX_MULTIPLY and pin == "precision":
            layer.precision = trt.float32
        elif layer.type == trt.LayerType.MATRIX_MULTIPLY:
            layer.set_output_type(0, trt.float32)
    assert any(layer.precision_is_set or layer.output_type_is_set(0) for layer in network)


@pytest.mark.real_builder
@pytest.mark.parametrize("pin", ["precision", "output_type"])
def test_pinned_layers_keep_their_fp32_weights_until_reset(written_for, pin):
    trt = written_for(8)
    builder, network, config = parse(trt, WIDE)
    config.set_flag(trt.BuilderFlag.FP16)
    pin_products(trt, network, pin)
    assert builder.build_serialized_network(network, config).nbytes > len(WIDE)
    for layer in network:
        layer.reset_precision()
        layer.reset_output_type(0)
    assert builder.build_serialized_network(network, config).nbytes < 0.65 * len(WIDE)


@pytest.mark.gpu
@pytest.mark.parametrize("pin", ["precision", "output_type"])
def test_a_pinned_layer_does_not_overflow(strongly_typed, pin):
    trt = strongly_typed
    spec = [("x", T.FLOAT, [1, 8])], [("y", T.FLOAT, [1, 8])]
    model = onnx_model([node("MatMul", ["x", "w"], ["y"])], *spec, w=np.ones((8, 8), np.float32))
    builder, network, config = parse(trt, model)
    feeds = {"x": np.full((1, 8), 2**17, np.float32)}
    assert np.isinf(run(by_flag(trt, builder, network, config), feeds)["y"]).all()
    pin_products(trt, network, pin)
    assert (run(by_flag(trt, builder, network, config), feeds)["y"] == 2**20).all()


@pytest.mark.versions("8.5", "10.16", "11.4")
@pytest.mark.parametrize("batch", [2, "n"])
def test_assigning_dtype_changes_the_bindings(trt8, batch):
    model = models.linear(batch)
    builder, network, config = parse(trt8, model)
    network.get_input(0).dtype = network.get_output(0).dtype = trt8.float16
    assert network.get_output(0).dtype == trt8.float16
    if batch == "n":
        add_profile(builder, config, x=[(1, 3), (2, 3), (4, 3)])
    x = np.array([[1, 2, 3], [4, 5, 6]], np.float16)
    y = run(by_flag(trt8, builder, network, config), {"x": x})["y"]
    assert (y.dtype, y.tolist()) == (np.float16, [[4, -1], [10, -1]])


def test_an_assigned_dtype_follows_a_new_name(trt8):
    builder, network, config = parse(trt8, models.linear(2))
    network.get_output(0).dtype = trt8.float16
    network.get_output(0).name = "renamed"
    assert builder.build_engine(network, config).get_binding_dtype("renamed") == trt8.float16


def test_a_numpy_type_is_no_precision(trt8):
    _, network, _ = parse(trt8, models.linear(2))
    with pytest.raises(TypeError):
        network[0].precision = np.float16


def test_another_precision_is_only_used_on_request(strongly_typed, monkeypatch, capfd):
    builder, network, config = parse(strongly_typed, models.linear(2))
    config.set_flag(strongly_typed.BuilderFlag.INT8)
    assert builder.build_engine(network, config) is None
    assert "TRTCOMPAT_FORCE_FP32=1" in capfd.readouterr().err
    monkeypatch.setenv("TRTCOMPAT_FORCE_FP32", "1")
    assert builder.build_engine(network, config) is not None
    assert "Ignoring INT8" in capfd.readouterr().err


@pytest.mark.parametrize("by", ["role", "name"])
def test_an_fp16_convolution_is_refitted_with_fp32_weights(strongly_typed, written_for, by):
    trt = written_for(8)
    builder = trt.Builder(logger := trt.Logger())
    network, config = builder.create_network(1), builder.create_builder_config()
    old, new = (noise(8, 8, 1, 1) * factor for factor in (1, -2))
    bias = np.ones(8, np.float32)
    x = network.add_input("x", trt.float32, (1, 8, 4, 4))
    layer = network.add_convolution_nd(x, 8, (1, 1), old, bias)
    layer.name, layer.get_output(0).name = "conv", "y"
    network.mark_output(layer.get_output(0))
    network.set_weights_name(old, "conv.weight")
    config.flags = 1 << int(trt.BuilderFlag.FP16) | 1 << int(trt.BuilderFlag.REFIT)
    engine = builder.build_engine(network, config)

    refitter = trt.Refitter(engine, logger)
    names, roles = refitter.get_all()
    assert (names, {role.name for role in roles}) == (["conv"] * 2, {"KERNEL", "BIAS"})
    if by == "role":
        assert refitter.set_weights("conv", trt.WeightsRole.KERNEL, new)
    else:
        assert refitter.set_named_weights("conv.weight", new)
    assert refitter.set_weights("conv", trt.WeightsRole.BIAS, bias)
    assert refitter.refit_cuda_engine()
    images = noise(1, 8, 4, 4)
    expected = np.einsum("oi,nihw->nohw", new[..., 0, 0], images) + 1
    assert 1e-5 < relative_error(run(engine, {"x": images})["y"], expected) < 5e-3
