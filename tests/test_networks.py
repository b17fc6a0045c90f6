import numpy as np
import pytest

import trtcompat
from tests.support.models import T, node, onnx_model
from trtcompat import networks
from trtcompat.backends.library import find_tensorrt, library_of
from trtcompat.builder import build_plan
from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.flow import live_layers
from trtcompat.errors import BuildError, InputError

CHANNELS = 32
X = np.random.default_rng(0).normal(size=(1, CHANNELS, 16, 16)).astype(np.float32)
KERNEL = np.eye(CHANNELS, dtype=np.float32)
SHIFT, SCALE = (np.full(CHANNELS, value, np.float32) for value in (-1, 0.5))


def two_norms(trt, power):
    """Each is an output: (x * SCALE + SHIFT) ** power, after a convolution that changes nothing."""
    builder = trt.Builder(trt.Logger(trt.Logger.ERROR))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    x = network.add_input("x", trt.float32, X.shape)
    for name in ("first", "second"):
        x = network.add_convolution_nd(x, CHANNELS, (1, 1), KERNEL).get_output(0)
        layer = network.add_scale(x, trt.ScaleMode.CHANNEL, SHIFT, SCALE, power)
        x = layer.get_output(0)
        layer.name, x.name = f"{name} norm", name
        network.mark_output(x)
    return builder, network


@pytest.mark.slow
@pytest.mark.real_builder
@pytest.mark.parametrize("exponent", [1, 3])
def test_no_scale_layer_keeps_its_power_on_rtx(exponent, capfd):
    trt, power = find_tensorrt("tensorrt_rtx").module, np.full(CHANNELS, exponent, np.float32)
    builder, network = two_norms(trt, power)
    for _ in range(2):
        networks.avoid_faults(network)
    editor = NetworkEditor(library_of(trt), network)
    scales = [layer for layer in live_layers(editor) if layer.kind == "SCALE"]
    assert [layer.name for layer in scales] == ["first norm", "second norm"]
    assert not any(editor.properties(layer).power.size for layer in scales)
    assert [tensor.name for tensor in editor.outputs()] == ["first", "second"]
    assert "Parameter check" not in capfd.readouterr().err
    assert builder.build_serialized_network(network, builder.create_builder_config())


@pytest.mark.versions("11.4")
def test_a_power_after_a_convolution_is_computed(trt):
    if not library_of(trt).can.strongly_typed:
        pytest.skip("the network is strongly typed")
    power = np.resize(np.float32([1, 2, 3]), CHANNELS)
    builder, network = two_norms(trt, power)
    networks.avoid_faults(network)
    plan = builder.build_serialized_network(network, builder.create_builder_config())
    with trtcompat.load(bytes(plan)) as engine:
        found = engine.run({"x": X})
    expected = X
    for name in ("first", "second"):
        expected = (expected * 0.5 - 1) ** power[:, None, None]
        np.testing.assert_allclose(found[name], expected, rtol=2e-2, atol=2e-2)


def power_between_convolutions(to, exponent):
    nodes = [
        node("Conv", ["x", "w"], ["a"]),
        *(node("Cast", [name], [f"typed {name}"], to=to) for name in ("a", "exponent")),
        node("Pow", ["typed a", "typed exponent"], ["raised"]),
        node("Cast", ["raised"], ["b"], to=T.FLOAT),
        node("Conv", ["b", "w"], ["y"]),
    ]
    ends = [("x", T.FLOAT, X.shape)], [("y", T.FLOAT, X.shape)]
    return onnx_model(nodes, *ends, 17, w=KERNEL[..., None, None], exponent=np.float32(exponent))


@pytest.mark.real_builder
@pytest.mark.parametrize("to", [T.FLOAT, T.FLOAT16, T.BFLOAT16])
def test_a_models_power_between_convolutions_builds_in_any_type(to):
    assert build_plan(find_tensorrt("tensorrt_rtx"), power_between_convolutions(to, 4)).nbytes


@pytest.mark.gpu
@pytest.mark.parametrize("exponent", [0, 4, 5])
@pytest.mark.parametrize("to", [T.FLOAT, T.FLOAT16, T.BFLOAT16])
def test_a_models_power_between_convolutions_is_computed_in_any_type(trt, to, exponent):
    if not library_of(trt).can.strongly_typed:
        pytest.skip("the model chooses its own types")
    x = np.round(X * 4) / 4  # exact in every type, and often zero
    with trtcompat.build(power_between_convolutions(to, exponent)) as engine:
        np.testing.assert_allclose(engine(x), x**exponent, rtol=2e-2, atol=1e-3)


@pytest.mark.real_builder
def test_a_deconvolution_that_cannot_be_mended_is_refused():
    trt = find_tensorrt("tensorrt_rtx").module
    builder = trt.Builder(trt.Logger(trt.Logger.ERROR))
    network = builder.create_network()
    x = network.add_input("x", trt.float32, (1, 2, 2, 2, 2))
    layer = network.add_deconvolution_nd(x, 2, (1, 1, 1), trt.Weights())
    layer.name, layer.num_groups = "up", 2
    layer.set_input(1, network.add_input("kernel", trt.float32, (2, 1, 1, 1, 1)))
    network.mark_output(layer.get_output(0))
    with pytest.raises(BuildError, match="may compute 'up' wrongly"):
        networks.avoid_faults(network)


def test_anything_else_is_refused(trt):
    with pytest.raises(InputError, match="INetworkDefinition, but got a str"):
        networks.avoid_faults("model.onnx")
