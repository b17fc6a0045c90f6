"""Explicit-batch networks built by hand, on the real builder."""

import gc
import weakref

import numpy as np
import pytest

from tests.shim.building.layer_cases import constant, weights
from tests.shim.building.old_style import add_profile, parse, run, start
from tests.support import models


def flatten_by_shape(trt):
    """y = x as (batch, -1), with the batch size joined to an int32 constant"""
    builder, network, config = start(trt)
    x = network.add_input("x", trt.float32, (-1, 2, 3))
    shape = network.add_shape(x).get_output(0)
    assert shape.dtype == trt.int32
    batch = network.add_slice(shape, (0,), (1,), (1,)).get_output(0)
    dims = network.add_concatenation([batch, constant(network, np.array([-1], np.int32))])
    shuffle = network.add_shuffle(x)
    shuffle.set_input(1, dims.get_output(0))
    shuffle.get_output(0).name, shape.name = "y", "shape"
    network.mark_output(shuffle.get_output(0))
    network.mark_output(shape)
    add_profile(builder, config, x=[(1, 2, 3), (2, 2, 3), (4, 2, 3)])
    assert network.num_layers == 5
    return builder, network, config


@pytest.mark.real_builder
def test_add_shape_mixes_with_int32(written_for):
    builder, network, config = flatten_by_shape(written_for(8))
    assert builder.build_serialized_network(network, config) is not None


def test_add_shape_gives_int32_values(trt8):
    builder, network, config = flatten_by_shape(trt8)
    x = weights(3, 2, 3)
    arrays = run(builder.build_engine(network, config), {"x": x})
    np.testing.assert_array_equal(arrays["y"], x.reshape(3, 6))
    assert (arrays["shape"].dtype, arrays["shape"].tolist()) == (np.int32, [3, 2, 3])


@pytest.mark.real_builder
def test_layers_added_to_a_parsed_network_mix_with_its_int64(written_for):
    trt = written_for(8)
    builder, network, config = parse(trt, models.cast(models.T.FLOAT, models.T.INT64))
    ones = constant(network, np.ones(4, np.int32))
    total = network.add_elementwise(network.get_output(0), ones, trt.ElementWiseOperation.SUM)
    assert total.get_input(0) is network.get_output(0)
    network.mark_output(total.get_output(0))
    assert builder.build_serialized_network(network, config) is not None


@pytest.mark.gpu
def test_a_vectorized_binding_is_described(trt8):
    builder, network, config = start(trt8)
    x = network.add_input("x", trt8.float32, (1, 3, 4, 4))
    x.allowed_formats = 1 << int(trt8.TensorFormat.CHW32)
    network.mark_output(network.add_activation(x, trt8.ActivationType.RELU).get_output(0))
    engine = builder.build_engine(network, config)
    assert engine.get_binding_format(0) == trt8.TensorFormat.CHW32
    assert [engine.get_binding_vectorized_dim(index) for index in (0, 1)] == [1, -1]
    assert engine.get_binding_components_per_element(0) == 32
    assert engine.get_binding_bytes_per_component(0) == 4


@pytest.mark.real_builder
def test_quantizing_needs_no_output_type(written_for):
    trt = written_for(8)
    _, network, _ = start(trt)
    x, scale = network.add_input("x", trt.float32, (1, 4)), constant(network, np.ones(1, "f"))
    quantized = network.add_quantize(input=x, scale=scale).get_output(0)
    assert quantized.dtype == trt.int8
    assert network.add_dequantize(quantized, scale).get_output(0).dtype == trt.float32


@pytest.mark.real_builder
def test_a_fill_that_starts_at_an_integer_gives_integers(written_for):
    trt = written_for(8)
    builder, network, config = start(trt)
    ids = network.add_input("ids", trt.int32, (3,))
    fill = network.add_fill((3,), trt.FillOperation.LINSPACE)
    fill.set_input(1, constant(network, np.array(0, np.int32)))
    fill.set_input(2, constant(network, np.array([1], np.int32)))
    total = network.add_elementwise(ids, fill.get_output(0), trt.ElementWiseOperation.SUM)
    network.mark_output(total.get_output(0))
    assert total.get_output(0).dtype == trt.int32
    assert builder.build_serialized_network(network, config) is not None


@pytest.mark.real_builder
def test_fully_connected_takes_a_dynamic_batch(written_for):
    trt = written_for(8)
    _, network, _ = start(trt)
    x = network.add_input("x", trt.float32, (-1, 2, 3, 4))
    layer = network.add_fully_connected(x, 5, weights(5, 24))
    assert tuple(layer.get_output(0).shape) == (-1, 5, 1, 1)
    assert not isinstance(network.add_identity(x), trt.IFullyConnectedLayer)


@pytest.mark.real_builder
def test_the_switches_of_tensorrt_7(written_for):
    trt = written_for(7)
    _, network, _ = start(trt)
    x = network.add_input("x", trt.float32, (2, 3))
    product = network.add_matrix_multiply_deprecated(x, False, x, True)
    assert tuple(product.get_output(0).shape) == (2, 2)
    product.transpose0, product.transpose1 = True, False
    assert (product.op0.name, product.op1.name, product.transpose0) == ("TRANSPOSE", "NONE", True)
    resize = network.add_resize(x)
    resize.align_corners = True
    assert resize.coordinate_transformation == trt.ResizeCoordinateTransformation.ALIGN_CORNERS
    x.dynamic_range = (-2, 1)
    assert x.get_dynamic_range() == 2


@pytest.mark.real_builder
def test_a_loop_takes_pins_and_half_inputs(written_for):
    trt = written_for(8)
    builder, network, config = start(trt)
    x = network.add_input("x", trt.float16, (4,))
    loop = network.add_loop()
    loop.add_trip_limit(constant(network, np.array(3, np.int32)), trt.TripLimit.COUNT)
    state = loop.add_recurrence(x)
    state.precision = trt.float32
    total = network.add_elementwise(state.get_output(0), x, trt.ElementWiseOperation.SUM)
    state.set_input(1, total.get_output(0))
    last = loop.add_loop_output(state.get_output(0), trt.LoopOutput.LAST_VALUE).get_output(0)
    network.mark_output(last)
    assert last.dtype == trt.float32
    assert builder.build_serialized_network(network, config) is not None


@pytest.mark.real_builder
def test_assigned_weights_live_as_long_as_the_network_and_no_longer(written_for):
    trt = written_for(8)
    _, network, _ = start(trt)
    kernel = weights(1, 1, 1, 1)
    x = network.add_input("x", trt.float32, (1, 1, 2, 2))
    network.add_convolution(x, 1, (1, 1), np.zeros(1, np.float32)).kernel = kernel
    kept, dropped = weakref.ref(kernel), weakref.ref(network)
    del kernel, x
    gc.collect()
    assert kept() is not None
    del network
    gc.collect()
    assert (kept(), dropped()) == (None, None)


@pytest.mark.versions("8.5", "11.4")
def test_leaving_a_caffe_mode_brings_the_post_padding_back(trt8):
    _, network, _ = start(trt8)
    x = network.add_input("x", trt8.float32, (1, 1, 6, 6))
    pool = network.add_pooling(x, trt8.PoolingType.MAX, (3, 3))
    pool.padding_mode = trt8.PaddingMode.CAFFE_ROUND_DOWN
    pool.stride, pool.post_padding = (1, 1), (2, 2)
    assert pool.padding_mode == trt8.PaddingMode.CAFFE_ROUND_DOWN
    assert tuple(pool.get_output(0).shape) == (1, 1, 4, 4)
    pool.padding_mode = trt8.PaddingMode.EXPLICIT_ROUND_DOWN
    assert tuple(pool.get_output(0).shape) == (1, 1, 6, 6)


@pytest.mark.versions("11.4")
def test_a_linear_resize_that_does_not_align_corners_is_half_pixel(without_bindings, written_for):
    trt = written_for(7)
    builder, network, config = start(trt)
    resize = network.add_resize(network.add_input("x", trt.float32, (1, 1, 1, 2)))
    resize.align_corners, resize.resize_mode = False, trt.ResizeMode.LINEAR
    resize.shape, resize.get_output(0).name = (1, 1, 1, 4), "y"
    network.mark_output(resize.get_output(0))
    arrays = run(builder.build_engine(network, config), {"x": np.float32([[[[0, 4]]]])})
    assert arrays["y"].ravel().tolist() == [0, 1, 3, 4]
