"""What the sweep of single layers does not show: networks that grow, change and join a model."""

import numpy as np
import pytest

from tests.support import models
from tests.testing.workbench import errors_of, finish, infer, load, parse
from trtcompat.backends.library import library_of

X = np.array([[-1, 2.26, -3], [4, -5, 60]], np.float32)


def start(trt):
    builder = trt.Builder(library_of(trt).log.logger)
    network = builder.create_network(1)
    return builder, network, network.add_input("x", trt.float32, X.shape)


def result(trt, cuda, builder, network, tensor):
    tensor.name = "result"
    network.mark_output(tensor)
    return infer(cuda, load(trt, finish(builder, network)), x=X)["result"]


def test_a_change_reaches_the_shapes_of_later_layers(trt, cuda):
    builder, network, x = start(trt)
    shuffle = network.add_shuffle(x)
    total = network.add_reduce(shuffle.get_output(0), trt.ReduceOperation.SUM, 1, False)
    assert tuple(total.get_output(0).shape) == (3,)
    shuffle.first_transpose = (1, 0)
    assert tuple(total.get_output(0).shape) == (2,)
    np.testing.assert_allclose(result(trt, cuda, builder, network, total.get_output(0)), X.sum(1))


def test_weights_are_read_when_the_network_is_built(trt, cuda):
    builder, network, x = start(trt)
    weights = np.zeros(X.shape, np.float32)
    constant = network.add_constant(X.shape, weights).get_output(0)
    y = network.add_elementwise(x, constant, trt.ElementWiseOperation.SUM).get_output(0)
    assert tuple(y.shape) == X.shape
    weights += 1
    assert result(trt, cuda, builder, network, y).tolist() == (X + 1).tolist()


def test_operands_of_different_ranks_fail_the_build(trt):
    builder, network, x = start(trt)
    row = network.add_input("row", trt.float32, (3,))
    layer = network.add_elementwise(x, row, trt.ElementWiseOperation.SUM)
    layer.name = "the sum"
    network.mark_output(layer.get_output(0))
    with errors_of(trt) as errors:
        assert finish(builder, network) is None
    assert "the sum" in " ".join(errors)


def test_only_a_new_layer_has_its_own_class(trt):
    _, network, x = start(trt)
    layer = network.add_activation(x, trt.ActivationType.RELU)
    found = network.get_layer(0)
    assert (layer.type, found.type) == (trt.ActivationType.RELU, trt.LayerType.ACTIVATION)
    found.__class__ = trt.IActivationLayer
    found.alpha = 2
    assert layer.alpha == 2


@pytest.mark.simulated
@pytest.mark.slow
@pytest.mark.versions("11.4")
def test_a_deep_network_needs_no_deep_stack(trt, cuda):
    builder, network, y = start(trt)
    for _ in range(1100):
        y = network.add_unary(y, trt.UnaryOperation.NEG).get_output(0)
    assert result(trt, cuda, builder, network, y).tolist() == X.tolist()


@pytest.mark.simulated
@pytest.mark.versions("11.4")
@pytest.mark.parametrize("opset", [9, 13, 19])
def test_layers_join_a_model_of_any_opset(trt, cuda, opset):
    ends = [("x", models.T.FLOAT, X.shape)], [("y", models.T.FLOAT, X.shape)]
    model = models.onnx_model([models.node("Relu", ["x"], ["y"])], *ends, opset=opset)
    builder, network, _parser = parse(trt, model)
    scale = network.add_constant((), np.array(0.25, np.float32)).get_output(0)
    steps = network.add_quantize(network.get_input(0), scale, trt.int8).get_output(0)
    network[0].set_input(0, network.add_dequantize(steps, scale, trt.float32).get_output(0))
    total = network.add_reduce(network.get_output(0), trt.ReduceOperation.MAX, 2, False)
    assert result(trt, cuda, builder, network, total.get_output(0)).tolist() == [2.25, 31.75]


@pytest.mark.simulated
def test_a_parsed_layer_refuses_a_setting_that_it_would_lose(trt):
    _, network, _parser = parse(trt, models.relu(X.shape))
    layer = network[0]
    layer.__class__ = trt.IActivationLayer
    assert layer.type == trt.ActivationType.RELU
    with pytest.raises(NotImplementedError, match="not simulated"):
        layer.alpha = 1


@pytest.mark.simulated
def test_lengths_are_followed_through_an_old_models_shape_tensors(trt):
    nodes = [
        models.node("Shape", ["x"], ["shape"]),
        models.node("Div", ["shape", "divisors"], ["halved"]),
        models.node("Concat", ["halved", "two"], ["wanted"], axis=0),
        models.node("Reshape", ["x", "wanted"], ["y"]),
    ]
    ends = [("x", models.T.FLOAT, ["n", 6])], [("y", models.T.FLOAT, None)]
    constants = {"divisors": np.array([1, 2], np.int64), "two": np.array([2], np.int64)}
    _, network, _parser = parse(trt, models.onnx_model(nodes, *ends, opset=11, **constants))
    assert tuple(network.get_output(0).shape) == (-1, 3, 2)


@pytest.mark.simulated
@pytest.mark.versions("8.5")
def test_a_fill_has_the_output_type_that_it_is_given(trt):
    _, network, _ = start(trt)
    layer = network.add_fill((3,), trt.FillOperation.LINSPACE)
    layer.set_output_type(0, trt.int32)
    assert layer.get_output(0).dtype == trt.int32
    total = network.add_elementwise(*[layer.get_output(0)] * 2, trt.ElementWiseOperation.SUM)
    assert total.get_output(0).dtype == trt.int32
