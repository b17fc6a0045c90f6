"""Short chains of the layers that TensorRT fuses, on tensors large enough for its fused kernels."""

import functools
import itertools
import random

import numpy as np

from tests.oracle.sweep.sketch import DYNAMIC, IMPLICIT, cases, members

CHANNELS = 32


def _convolution(n, x, size=3, groups=1, bias=False, kind="convolution"):
    count = CHANNELS // groups * size * size
    kernel = n.keep(n.values((CHANNELS, count)) / 2 ** round(np.log2(count) / 2))
    biases = n.weights(CHANNELS) if bias else n.trt.Weights()
    layer = getattr(n, f"add_{kind}")(x, CHANNELS, (size, size), kernel, biases)
    return n.set(layer, padding=(size // 2, size // 2), num_groups=groups)


def _scale(n, x, power=None, count=CHANNELS):
    mode = n.trt.ScaleMode.CHANNEL if count > 1 else n.trt.ScaleMode.UNIFORM
    powers = n.keep([power] * count) if power else n.trt.Weights()
    return n.add_scale(x, mode, n.weights(count), n.weights(count, low=0.5, high=1.5), powers)


def _activation(n, x, kind, **settings):
    return n.set(n.add_activation(x, getattr(n.trt.ActivationType, kind)), settings)


def _pool(n, x, kind):
    return n.set(n.add_pooling(x, getattr(n.trt.PoolingType, kind), (3, 3)), padding=(1, 1))


def _power(n, x, exponent):
    exponents = n.constant(np.full([1] * len(x.shape), exponent), "float32")
    return n.add_elementwise(x, exponents, n.trt.ElementWiseOperation.POW)


def _dense(n, x):
    count = int(np.prod(tuple(x.shape)[-3:]))
    kernel = n.keep(n.values((CHANNELS, count)) / 2 ** round(np.log2(count) / 2))
    return n.add_fully_connected(x, CHANNELS, kernel, n.weights(CHANNELS))


def _product(n, x):
    plain, matrix = n.trt.MatrixOperation.NONE, n.constant(n.values((1, 1, 16, 16)) / 4)
    return n.add_matrix_multiply(x, plain, matrix, plain)


def _swap(n, x):
    *others, height, width = range(len(x.shape))
    return n.set(n.add_shuffle(x), first_transpose=(*others, width, height))


STEPS = {
    "conv": _convolution,
    "pointwise": lambda n, x: _convolution(n, x, size=1, bias=True),
    "depthwise": lambda n, x: _convolution(n, x, groups=CHANNELS),
    "deconv": lambda n, x: _convolution(n, x, bias=True, kind="deconvolution"),
    "scale": _scale,
    "norm": lambda n, x: _scale(n, x, power=1),
    "square": lambda n, x: _scale(n, x, power=2),
    "uniform": lambda n, x: _scale(n, x, power=1, count=1),
    "relu": lambda n, x: _activation(n, x, "RELU"),
    "clip": lambda n, x: _activation(n, x, "CLIP", alpha=0, beta=1),
    "leaky": lambda n, x: _activation(n, x, "LEAKY_RELU", alpha=0.125),
    "sigmoid": lambda n, x: _activation(n, x, "SIGMOID"),
    "max": lambda n, x: _pool(n, x, "MAX"),
    "mean": lambda n, x: _pool(n, x, "AVERAGE"),
    "shuffle": _swap,
    "shift": lambda n, x: n.add_padding(x, (1, 1), (-1, -1)),
}
BASIC = ["conv", "norm", "relu", "add", "max", "mean", "shuffle", "shift"]
PAIRS = ["-".join(pair) for pair in itertools.product(BASIC, repeat=2)]
BLOCKS = [
    f"{first}-{scale}-{between}-conv-{scale}"
    for first, between in [
        *itertools.product(["conv"], ["relu", "clip", "leaky", "add", "max"]),
        *itertools.product(["pointwise", "depthwise", "deconv"], ["relu"]),
    ]
    for scale in ("scale", "norm", "square", "uniform")
]
_random = random.Random(0)
MIXED = ["-".join(_random.choices([*STEPS, "add", "conv", "norm"], k=6)) for _ in range(40)]


STEPS.update(
    cube=lambda n, x: _power(n, x, 3),
    second=lambda n, x: _power(n, x, 2),
    first=lambda n, x: _power(n, x, 1),
    fifth=lambda n, x: _power(n, x, 5),
    third=lambda n, x: _scale(n, x, power=3),
    dense=_dense,
    product=_product,
    elu=lambda n, x: _activation(n, x, "ELU", alpha=0.5),
    tanh=lambda n, x: _activation(n, x, "TANH"),
    upsample=lambda n, x: n.set(
        _convolution(n, x, size=2, groups=CHANNELS, kind="deconvolution"), stride=(2, 2)
    ),
    halves=lambda n, x: _convolution(n, x, groups=2, kind="deconvolution"),
)
OTHERS = [
    *(f"conv-{step}-relu-conv" for step in ("first", "fifth")),
    *(f"conv-{step}-relu-conv-{step}" for step in ("cube", "second", "third", "elu", "tanh")),
    *(
        f"{layer}-{step}-relu-{layer}-{step}"
        for layer in ("dense", "product")
        for step in ("norm", "cube")
    ),
    *(f"conv-{step}-relu-conv" for step in ("upsample", "halves")),
]


@cases(steps=PAIRS + BLOCKS + MIXED + OTHERS)
@cases(DYNAMIC, IMPLICIT, steps=[*BLOCKS[:4], "conv-norm-relu-conv-norm-add-relu-max"])
def chain(n, steps):
    """`add` is a residual connection from the input."""
    x = first = n.image(CHANNELS, 16, 16)
    for step in steps.split("-"):
        if step == "add":
            x = n.add_elementwise(x, first, n.trt.ElementWiseOperation.SUM).get_output(0)
        else:
            x = STEPS[step](n, x).get_output(0)
    return x


def _power_by_channel(n, x):
    powers = n.keep(np.resize([1, 2, 3], CHANNELS), "float32")
    return n.add_scale(x, n.trt.ScaleMode.CHANNEL, n.weights(CHANNELS), n.weights(CHANNELS), powers)


def _scale_by_element(n, x):
    count = int(np.prod(tuple(x.shape)[-3:]))
    weights = n.weights(count), n.weights(count), n.keep([1] * count)
    return n.add_scale(x, n.trt.ScaleMode.ELEMENTWISE, *weights)


BETWEEN = {
    "powers": _power_by_channel,
    "elements": _scale_by_element,
    "prelu": lambda n, x: n.add_parametric_relu(x, n.constant(n.values((1, CHANNELS, 1, 1)))),
    "lrn": lambda n, x: n.add_lrn(x, 5, float(n.values((), low=0.25)), 0.75, 1),
    "softmax": lambda n, x: n.add_softmax(x),
    "linear": lambda n, x: n.set(
        n.add_resize(x), resize_mode="ResizeMode.LINEAR", scales=(1, 1, 2, 2)
    ),
    "ceiling": lambda n, x: n.set(
        _pool(n, x, "MAX"), stride=(2, 2), padding_mode="PaddingMode.EXPLICIT_ROUND_UP"
    ),
    "strided": lambda n, x: n.set(_convolution(n, x, groups=4), stride=(2, 2), post_padding=(0, 2)),
    "dilated": lambda n, x: n.set(_convolution(n, x, groups=CHANNELS), dilation_nd=(2, 2)),
}


@cases(step=[*BETWEEN, *(name.split(".")[1] for name in members("ActivationType"))])
def chain_twice(n, step):
    """After each of two convolutions, with other weights and settings the second time."""
    x = n.image(CHANNELS, 16, 16)
    for alpha in (0.25, 0.5):
        x = _convolution(n, x, bias=True).get_output(0)
        add = BETWEEN.get(step) or functools.partial(_activation, kind=step, alpha=alpha, beta=1)
        x = add(n, x).get_output(0)
    return x


def _fused(n, layer, between):
    """What `between` adds is computed by the kernel of the layer before or after it."""
    x = STEPS[layer](n, n.image(CHANNELS, 16, 16)).get_output(0)
    return STEPS[layer](n, _activation(n, between(x).get_output(0), "TANH").get_output(0))


FUSING = ["conv", "product"]
ARITHMETIC = ["SUB", "PROD", "MIN", "MAX", "DIV", "FLOOR_DIV"]
#: Those that are defined for any number.
FUNCTIONS = "ABS ASINH ATAN CEIL COS COSH ERF EXP FLOOR NEG ROUND SIGN SIN SINH"


@cases(layer=FUSING, op=FUNCTIONS.split())
def fused_unary(n, layer, op):
    return _fused(n, layer, lambda x: n.add_unary(x, getattr(n.trt.UnaryOperation, op)))


@cases(layer=FUSING, op=ARITHMETIC, other=[[-0.5], [2, -4]], given=[False])
@cases(
    layer=[*FUSING, "pointwise", "deconv"],
    op=["POW"],
    other=[[0], [1], [2], [3], [4], [-1], [-2], [2, 3]],
    given=[False],
)
@cases(layer=FUSING, op=["POW"], other=[[2], [1, 4]], given=[True])
def fused_elementwise(n, layer, op, other, given):
    """The second operand is one number, or repeats along the channels. It may be an input."""
    values = np.resize(other, (1, CHANNELS if other[1:] else 1, 1, 1))
    operand = n.given(values) if given else n.constant(values, "float32")
    operation = getattr(n.trt.ElementWiseOperation, op)
    return _fused(n, layer, lambda x: n.add_elementwise(x, operand, operation))


@cases(pool=["MAX", "AVERAGE"], excludes=[False, True], pre=[(1, 1), (0, 0)])
def padding_then_pooling(n, pool, excludes, pre):
    """Zeros that a padding layer adds are values, unlike a pooling layer's own padding."""
    padded = n.add_padding(n.image(2, 4, 4, high=-0.25), pre, (1, 1)).get_output(0)
    layer = n.add_pooling(padded, getattr(n.trt.PoolingType, pool), (2, 2))
    return n.set(layer, average_count_excludes_padding=excludes, stride=(2, 2))
