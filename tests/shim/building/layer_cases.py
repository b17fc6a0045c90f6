"""Networks in TensorRT 8's implicit-batch style, each with NumPy's answer for one item.

A case takes the module, the network and its inputs, and returns its last layer and a function.
Its assertions on defaults are what real TensorRT 8.5 answers.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

CASES = {}
INDICES = ((2,), "int32")


def case(*inputs):
    """Each input is a shape, or a shape and the name of a type."""

    def register(function):
        specs = [spec if isinstance(spec[-1], str) else (spec, "float32") for spec in inputs]
        CASES[function.__name__] = (function, specs)
        return function

    return register


def weights(*shape, dtype=np.float32):
    """Eighths, which every floating type holds exactly."""
    return (np.random.default_rng(shape).integers(-8, 9, shape) / 8).astype(dtype)


def constant(network, array):
    return network.add_constant(array.shape, array).get_output(0)


def windows(x, size, stride=1):
    return sliding_window_view(x, (size, size), (-2, -1))[..., ::stride, ::stride, :, :]


def convolve(x, kernel, bias, stride=1, padding=0):
    x = np.pad(x, [(0, 0)] * (x.ndim - 2) + [(padding, padding)] * 2)
    product = np.einsum("...chwij,kcij->...khw", windows(x, kernel.shape[-1], stride), kernel)
    return product + bias[:, None, None]


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


@case((3, 7, 7))
def convolution(trt, network, x):
    kernel, bias = weights(4, 3, 3, 3), weights(4)
    layer = network.add_convolution(
        input=x, num_output_maps=4, kernel_shape=(3, 3), kernel=kernel, bias=bias
    )
    layer.stride, layer.padding, layer.dilation = trt.DimsHW(2, 2), (1, 1), (1, 1)
    assert (layer.stride.h, layer.padding.w, tuple(layer.kernel_size)) == (2, 1, (3, 3))
    return layer, lambda x: convolve(x, kernel, bias, stride=2, padding=1)


@case((2, 3, 5, 5))
def convolution_with_a_leading_axis(trt, network, x):
    kernel, bias = weights(4, 3, 3, 3), weights(4)
    return network.add_convolution(x, 4, (3, 3), kernel, bias), lambda x: convolve(x, kernel, bias)


@case((1, 2, 2))
def deconvolution(trt, network, x):
    kernel = weights(1, 1, 2, 2)
    layer = network.add_deconvolution(x, 1, (2, 2), kernel)
    layer.stride = (2, 2)
    return layer, lambda x: np.kron(x, kernel[0])


@case((3, 6, 6))
def pooling(trt, network, x):
    layer = network.add_pooling(x, trt.PoolingType.MAX, (2, 2))
    layer.stride = (2, 2)
    assert layer.window_size.h == 2
    return layer, lambda x: windows(x, 2, 2).max((-2, -1))


@case((3, 6, 6))
def pooling_with_the_default_stride(trt, network, x):
    layer = network.add_pooling(x, trt.PoolingType.AVERAGE, (2, 2))
    return layer, lambda x: windows(x, 2).mean((-2, -1))


@case((2, 3, 3))
def padding(trt, network, x):
    layer = network.add_padding(x, (1, 0), (0, 1))
    layer.post_padding = (0, 2)
    return layer, lambda x: np.pad(x, [(0, 0), (1, 0), (0, 2)])


@case((2, 3, 4))
def fully_connected(trt, network, x):
    kernel, bias = weights(5, 24), weights(5)
    layer = network.add_fully_connected(input=x, num_outputs=5, kernel=kernel, bias=bias)
    assert layer.num_output_channels == 5
    assert isinstance(layer, trt.IFullyConnectedLayer)
    assert tuple(layer.get_input(0).shape) == (2, 3, 4)
    return layer, lambda x: (kernel @ x.ravel() + bias).reshape(5, 1, 1)


@case((3, 2, 1, 4))
def fully_connected_with_a_leading_axis(trt, network, x):
    layer = network.add_fully_connected(x, 5, np.zeros(40, np.float32))
    layer.kernel = kernel = weights(5, 8)
    return layer, lambda x: (x.reshape(3, 8) @ kernel.T).reshape(3, 5, 1, 1)


@case((5,))
def softmax_of_a_vector(trt, network, x):
    layer = network.add_softmax(x)
    assert layer.axes == 1
    return layer, lambda x: softmax(x, 0)


@case((3, 4))
def softmax_of_a_matrix(trt, network, x):
    return network.add_softmax(x), lambda x: softmax(x, 0)


@case((2, 3, 4, 5))
def softmax_of_rank_4(trt, network, x):
    layer = network.add_softmax(x)
    assert layer.axes == 0b10
    return layer, lambda x: softmax(x, 1)


@case((3, 4, 5))
def softmax_on_a_chosen_axis(trt, network, x):
    layer = network.add_softmax(x)
    layer.axes = 0b100
    return layer, lambda x: softmax(x, 2)


@case((2, 3), (4, 3))
def concatenation(trt, network, a, b):
    layer = network.add_concatenation([a, b])
    assert layer.axis == 0
    return layer, lambda a, b: np.concatenate([a, b])


@case((2, 3, 4))
def concatenation_with_a_constant(trt, network, x):
    token = weights(2, 1, 4)
    layer = network.add_concatenation(inputs=[constant(network, token), x])
    layer.axis = 1
    return layer, lambda x: np.concatenate([token, x], 1)


@case((2, 3, 4))
def elementwise_with_a_constant(trt, network, x):
    offset = weights(2, 1, 4)
    held = network.add_constant(shape=(2, 1, 4), weights=offset)
    assert tuple(held.shape) == tuple(held.get_output(0).shape) == (2, 1, 4)
    layer = network.add_elementwise(held.get_output(0), x, trt.ElementWiseOperation.SUB)
    return layer, lambda x: offset - x


@case((3, 4))
def matrix_multiply(trt, network, x):
    matrix, op = weights(5, 4), trt.MatrixOperation
    layer = network.add_matrix_multiply(x, op.NONE, constant(network, matrix), op.TRANSPOSE)
    return layer, lambda x: x @ matrix.T


@case((4,))
def vector_times_matrix(trt, network, x):
    matrix, op = weights(4, 5), trt.MatrixOperation
    layer = network.add_matrix_multiply(x, op.VECTOR, constant(network, matrix), op.NONE)
    return layer, lambda x: x @ matrix


@case((2, 3, 4))
def reduce(trt, network, x):
    layer = network.add_reduce(x, trt.ReduceOperation.SUM, axes=0b101, keep_dims=False)
    assert layer.axes == 0b101
    return layer, lambda x: x.sum((0, 2))


@case((2, 3, 4))
def reduce_with_changed_axes(trt, network, x):
    layer = network.add_reduce(x, trt.ReduceOperation.MAX, 1, True)
    layer.axes = 0b10
    return layer, lambda x: x.max(1, keepdims=True)


@case((6, 2))
def topk(trt, network, x):
    layer = network.add_topk(x, trt.TopKOperation.MAX, 2, 1)
    assert (layer.axes, tuple(layer.get_output(1).shape)) == (1, (2, 2))
    return layer, lambda x: -np.sort(-x, 0)[:2]


@case((2, 3, 4))
def shuffle(trt, network, x):
    layer = network.add_shuffle(x)
    layer.first_transpose = (2, 0, 1)
    layer.reshape_dims = (0, -1, 2)
    layer.second_transpose = trt.Permutation([1, 0, 2])
    assert list(layer.first_transpose)[:3] == [2, 0, 1]
    assert tuple(layer.reshape_dims) == (0, -1, 2)
    return layer, lambda x: x.transpose(2, 0, 1).reshape(4, 3, 2).transpose(1, 0, 2)


@case((2, 3, 4))
def flatten(trt, network, x):
    layer = network.add_shuffle(x)
    layer.zero_is_placeholder = False
    layer.reshape_dims = (-1,)
    return layer, np.ravel


@case((4, 6))
def strided_slice(trt, network, x):
    layer = network.add_slice(x, start=(1, 0), shape=(2, 3), stride=(1, 2))
    assert [tuple(layer.start), tuple(layer.shape), tuple(layer.stride)] == [(1, 0), (2, 3), (1, 2)]
    return layer, lambda x: x[1:3, ::2]


@case((4, 6))
def changed_slice(trt, network, x):
    layer = network.add_slice(x, (0, 0), (1, 1), (1, 1))
    layer.start, layer.shape, layer.stride = (3, 4), (2, 4), (-1, 1)
    layer.mode = trt.SliceMode.WRAP
    return layer, lambda x: x[[3, 2]][:, [4, 5, 0, 1]]


@case((2, 2, 3))
def resize_by_scales(trt, network, x):
    layer = network.add_resize(x)
    layer.scales = [1, 2, 2]
    layer.resize_mode = trt.ResizeMode.NEAREST
    assert list(layer.scales) == [1, 2, 2]
    return layer, lambda x: x.repeat(2, 1).repeat(2, 2)


@case((2, 2, 3))
def resize_to_a_shape(trt, network, x):
    layer = network.add_resize(x)
    layer.shape = (2, 4, 9)
    assert tuple(layer.shape) == (2, 4, 9)
    return layer, lambda x: x.repeat(2, 1).repeat(3, 2)


@case((3, 2, 2))
def scale(trt, network, x):
    shift, factor = weights(3), weights(3) + 2
    layer = network.add_scale(x, trt.ScaleMode.CHANNEL, shift, factor)
    assert layer.channel_axis == 0
    return layer, lambda x: x * factor[:, None, None] + shift[:, None, None]


@case((2, 3, 2, 2))
def scale_on_a_chosen_axis(trt, network, x):
    shift = weights(2)
    layer = network.add_scale_nd(x, trt.ScaleMode.CHANNEL, shift=shift, channel_axis=0)
    assert layer.channel_axis == 0
    return layer, lambda x: x + shift[:, None, None, None]


@case((3, 2, 2))
def scale_by_element(trt, network, x):
    factor = weights(3, 2, 2)
    return network.add_scale(x, trt.ScaleMode.ELEMENTWISE, scale=factor), lambda x: x * factor


@case((3, 2, 2))
def parametric_relu(trt, network, x):
    slopes = weights(3, 1, 1)
    layer = network.add_parametric_relu(x, constant(network, slopes))
    return layer, lambda x: np.where(x < 0, x * slopes, x)


@case(INDICES)
def gather_from_a_constant(trt, network, ids):
    table = weights(3, 4)
    layer = network.add_gather(constant(network, table), ids, 0)
    assert (layer.axis, layer.num_elementwise_dims) == (0, 0)
    return layer, lambda ids: table[ids]


@case((2, 3, 4))
def gather_at_constant_indices(trt, network, x):
    ids = np.array([2, 0], np.int32)
    return network.add_gather(x, constant(network, ids), axis=1), lambda x: x[:, ids]


@case((2, 3), INDICES)
def gather_for_each_item(trt, network, x, ids):
    layer = network.add_gather(x, ids, 0)
    layer.axis = 1
    return layer, lambda x, ids: x[:, ids]


@case((2, 3))
def constant_output(trt, network, x):
    value = weights(2, 3)
    network.mark_output(network.add_unary(x, trt.UnaryOperation.NEG).get_output(0))
    layer = network.add_unary(constant(network, value), trt.UnaryOperation.ABS)
    return layer, lambda x: np.abs(value)


@case((2, 3), (2, 3))
def rewired_input(trt, network, a, b):
    layer = network.add_elementwise(a, a, trt.ElementWiseOperation.PROD)
    layer.set_input(1, b)
    return layer, lambda a, b: a * b


@case(((3, 4, 4), "float16"))
def half_input_with_float_weights(trt, network, x):
    kernel, bias = weights(2, 3, 3, 3), weights(2)
    layer = network.add_convolution(x, 2, (3, 3), kernel, bias)
    return layer, lambda x: convolve(x, kernel, bias).astype(np.float32)


@case((3, 4, 4))
def float_input_with_half_weights(trt, network, x):
    kernel, bias = weights(2, 3, 3, 3, dtype=np.float16), weights(2, dtype=np.float16)
    layer = network.add_convolution(x, 2, (3, 3), trt.Weights(kernel), trt.Weights(bias))
    return layer, lambda x: convolve(x, kernel, bias)


@case((2, 3))
def half_constant(trt, network, x):
    offset = weights(2, 3, dtype=np.float16)
    layer = network.add_elementwise(x, constant(network, offset), trt.ElementWiseOperation.SUM)
    return layer, lambda x: x + offset


@case(((2, 3), "float16"))
def half_input_alone(trt, network, x):
    layer = network.add_activation(x, trt.ActivationType.RELU)
    return layer, lambda x: np.maximum(x, 0).astype(np.float32)


@case(INDICES)
def identity_as_a_cast(trt, network, ids):
    cast = network.add_identity(ids)
    cast.set_output_type(0, trt.float32)
    layer = network.add_unary(cast.get_output(0), trt.UnaryOperation.EXP)
    return layer, lambda ids: np.exp(ids).astype(np.float32)


@case((2, 3))
def half_output(trt, network, x):
    layer = network.add_unary(x, trt.UnaryOperation.NEG)
    network.mark_output(layer.get_output(0))
    layer.get_output(0).dtype = trt.float16
    return layer, lambda x: -x.astype(np.float16)
