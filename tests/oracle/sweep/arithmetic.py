"""Layers that compute: pointwise functions, products, reductions and conversions."""

import numpy as np

from tests.oracle.sweep.sketch import (
    ALL_MODES,
    DYNAMIC,
    EXPLICIT,
    IMPLICIT,
    STATIC,
    cases,
    each,
    members,
)

TYPES = ["float32", "int32", "bool"]
STEPS = [-20, -2.5, -1.5, -1, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1, 1.5, 2.5, 7, 20]


@cases(kind=members("ActivationType"), settings=[{}, {"alpha": 0.5}, {"beta": 1.5}])
@cases(*ALL_MODES, kind=members("ActivationType"), settings=[{"alpha": 0.25, "beta": 1.5}])
@cases(kind=["ActivationType.RELU"], settings=each("type", members("ActivationType")))
def activation(n, kind, settings):
    return n.set(n.add_activation(n.given(STEPS, dynamic=(0,)), kind), settings)


@cases(kind=["ActivationType.RELU", "ActivationType.CLIP"], dtype=["int32", "float16"])
def activation_type(n, kind, dtype):
    return n.set(n.add_activation(n.input(8, dtype=dtype), kind), alpha=-1, beta=3)


@cases(kind=members("ActivationType")[3:])
def activation_pair(n, kind):
    layers = [n.add_activation(n.given(STEPS), kind) for _ in range(2)]
    return [n.set(layer, alpha=alpha, beta=2 * alpha) for layer, alpha in zip(layers, (0.25, 1))]


def _named(enum, names):
    return [f"{enum}.{name}" for name in names.split()]


@cases(STATIC, IMPLICIT, op=members("UnaryOperation"), dtype=["float32"])
@cases(op=_named("UnaryOperation", "ABS NEG SIGN FLOOR ROUND EXP"), dtype=["int32"])
@cases(*ALL_MODES, op=["UnaryOperation.NOT"], dtype=["bool"])
def unary(n, op, dtype):
    return n.add_unary(n.given(STEPS[1:-2], dtype, dynamic=(0,)), op)


OPERATIONS = members("ElementWiseOperation")
LOGICAL = _named("ElementWiseOperation", "AND OR XOR")
#: With implicit batch, TensorRT 8 logs an error for these and adds instead.
COMPARING = _named("ElementWiseOperation", "EQUAL GREATER LESS")
NUMERIC = [op for op in OPERATIONS if op not in LOGICAL + COMPARING]


@cases(*ALL_MODES, op=NUMERIC, dtype=TYPES[:2])
@cases(*EXPLICIT, op=COMPARING, dtype=TYPES[:2])
@cases(*EXPLICIT, op=[*LOGICAL, "ElementWiseOperation.EQUAL"], dtype=["bool"])
def elementwise(n, op, dtype):
    left = n.given([[-7, -4, -1, 0, 2, 7.5]] * 4, dtype, dynamic=(0,))
    right = n.given([[2], [-4], [3], [dtype != "bool"]], dtype, dynamic=(0,))
    return n.add_elementwise(left, right, op)


@cases(STATIC, IMPLICIT, op=_named("ElementWiseOperation", "POW DIV FLOOR_DIV"), by=[-2, 0.5, 1, 3])
def elementwise_with_constant(n, op, by):
    return n.add_elementwise(n.given(STEPS[1:-2]), n.constant([by]), op)


@cases(
    op=_named("ElementWiseOperation", "SUM DIV POW LESS"),
    types=[("float32", "int32"), ("int32", "float32"), ("float16", "float32")],
)
def elementwise_mixed(n, op, types):
    return n.add_elementwise(*(n.input(6, dtype=dtype, low=0.25) for dtype in types), op)


@cases(op=_named("ElementWiseOperation", "SUM PROD DIV MAX EQUAL"))
def elementwise_large_integers(n, op):
    left = n.given([2**24 + 1, 2**30 + 3, -(2**29) - 1], "int32")
    return n.add_elementwise(left, n.given([2**24, 1, 3], "int32"), op)


@cases()
def elementwise_op_assigned(n):
    layer = n.add_elementwise(n.input(4), n.input(4), n.trt.ElementWiseOperation.SUM)
    return n.set(layer, op="ElementWiseOperation.GREATER")


def _scale_weights(n, given, count):
    powers = {"ones": [1], "twos": [2], "halves": [0.5], "mixed": [1, 2, 3]}
    weights = {name: n.weights(count) for name in ("shift", "scale") if name in given}
    for name in powers.keys() & given.split("+"):
        weights["power"] = n.keep(np.resize(powers[name], count), "float32")
    return weights


SCALE_WEIGHTS = ["nothing", "shift", "scale", "twos"]
SCALE_WEIGHTS += [f"shift+scale{power}" for power in ("", "+ones", "+twos", "+halves", "+mixed")]


@cases(mode=members("ScaleMode"), given=SCALE_WEIGHTS)
@cases(DYNAMIC, IMPLICIT, mode=members("ScaleMode"), given=SCALE_WEIGHTS[-4::3])
def scale(n, mode, given):
    count = {"UNIFORM": 1, "CHANNEL": 3, "ELEMENTWISE": 12}[mode.name]
    return n.add_scale(n.image(3, 2, 2, dynamic=(0,)), mode, **_scale_weights(n, given, count))


@cases(STATIC, IMPLICIT, rank=[2, 3, 4, 5], axis=[None, 0, 1, 2])
def scale_channel_axis(n, rank, axis):
    x, weights = n.input(*[2] * rank), (n.weights(2), n.weights(2), n.keep([1, 1]))
    mode = n.trt.ScaleMode.CHANNEL
    return (
        n.add_scale(x, mode, *weights) if axis is None else n.add_scale_nd(x, mode, *weights, axis)
    )


@cases(STATIC, IMPLICIT, axis=[0, 1, 2])
def scale_each_element(n, axis):
    weights = [n.weights(2 ** (4 - axis)) for _ in range(2)] + [n.trt.Weights()]
    return n.add_scale_nd(n.input(2, 2, 2, 2), n.trt.ScaleMode.ELEMENTWISE, *weights, axis)


@cases(first=["ones", "twos"], then=["ones", "mixed"])
def scale_assigned_later(n, first, then):
    layer = n.add_scale(n.image(3, 2, 2), n.trt.ScaleMode.UNIFORM, **_scale_weights(n, first, 1))
    return n.set(layer, _scale_weights(n, f"shift+scale+{then}", 3), mode="ScaleMode.CHANNEL")


@cases(*ALL_MODES, slopes=[(1, 1, 1), (1, 3, 1), (1, 3, 2)])
def parametric_relu(n, slopes):
    return n.add_parametric_relu(n.input(2, 3, 2), n.constant(n.values(slopes)))


@cases(*ALL_MODES, rank=[1, 2, 3, 4, 5], settings=[{}])
@cases(*ALL_MODES, rank=[3], settings=each("axes", [1, 2, 4, 6])[1:])
def softmax(n, rank, settings):
    return n.set(n.add_softmax(n.input(*[2] * rank)), settings)


@cases(STATIC, bounds=[[[[1], [4], [2]]], [[[0], [3], [4]]]])
@cases(IMPLICIT, bounds=[[[1], [4], [2]]])
def ragged_softmax(n, bounds):
    return n.add_ragged_softmax(n.image(3, 4), n.given(bounds, "int32"))


@cases(op=members("ReduceOperation"), dtype=TYPES[:2], axes=[1, 6, 7], keep=[False, True])
@cases(DYNAMIC, IMPLICIT, op=members("ReduceOperation"), dtype=TYPES[:2], axes=[5], keep=[False])
@cases(op=["ReduceOperation.MAX"], dtype=["bool", "float16"], axes=[2], keep=[False])
@cases(op=["ReduceOperation.SUM"], dtype=["float32"], axes=[0, 8], keep=[False])
def reduce(n, op, dtype, axes, keep):
    return n.add_reduce(n.input(2, 3, 2, dtype=dtype, low=-1, high=1), op, axes, keep)


@cases(STATIC, IMPLICIT)
def reduce_assigned_later(n):
    layer = n.add_reduce(n.input(2, 3, 2), n.trt.ReduceOperation.SUM, 1, True)
    return n.set(layer, op="ReduceOperation.MIN", axes=2, keep_dims=False)


@cases(*ALL_MODES, op=members("TopKOperation"), axes=[1, 2, 4], k=[1, 2], dtype=["float32"])
@cases(op=members("TopKOperation"), axes=[4], k=[2], dtype=["int32", "float16"])
def topk(n, op, axes, k, dtype):
    values = n.random.permutation(24).reshape(2, 3, 4) - 9
    return n.add_topk(n.given(values, dtype, dynamic=(0,)), op, k, axes)


@cases(op=members("TopKOperation"), k=[1, 3])
def topk_ties(n, op, k):
    return n.add_topk(n.given([[1, 3, 3, 1, 3, 1], [0] * 6]), op, k, 2)


@cases(STATIC, IMPLICIT)
def topk_assigned_later(n):
    layer = n.add_topk(n.given([[1, 5, 3], [4, 2, 6]]), n.trt.TopKOperation.MAX, 1, 1)
    return n.set(layer, op="TopKOperation.MIN", k=2, axes=2)


@cases(*ALL_MODES, left=members("MatrixOperation"), right=members("MatrixOperation"))
def matrix_multiply(n, left, right):
    a, b = (n.input(2, 3) if op.name == "VECTOR" else n.input(2, 3, 3) for op in (left, right))
    return n.add_matrix_multiply(a, left, b, right)


@cases(*ALL_MODES, dtype=["float32"], settings=each("op1", ["MatrixOperation.TRANSPOSE"]))
@cases(dtype=["int32", "float16"], settings=[{}])
def matrix_multiply_by_constant(n, dtype, settings):
    plain, weights = n.trt.MatrixOperation.NONE, n.constant(n.values((1, 3, 3), dtype))
    return n.set(
        n.add_matrix_multiply(n.input(2, 2, 3, dtype=dtype), plain, weights, plain), settings
    )


EQUATIONS = ["ij,jk->ik", "ij,jk", "ij->ji", "ij->", "ij->j", "ii->i", "i,j->ij", "ij,ij->i"]
EQUATIONS += ["bij,bkj->bik", "ij, kj -> ki", "ij,jk,kl->il", "ji"]


@cases(equation=EQUATIONS)
@cases(DYNAMIC, equation=["bij,bkj->bik"])
def einsum(n, equation):
    terms = equation.replace(" ", "").split("->")[0].split(",")
    return n.add_einsum([n.input(*[3] * len(term)) for term in terms], equation)


@cases(*ALL_MODES, dtype=TYPES)
def select(n, dtype):
    choices = n.input(2, 3, dtype=dtype), n.input(2, 1, dtype=dtype)
    return n.add_select(n.input(2, 3, dtype="bool"), *choices)


CONVERTED = [*TYPES, "float16", "uint8"]


@cases(source=CONVERTED, target=CONVERTED, how=["set_output_type", "dtype", "both"])
@cases(DYNAMIC, IMPLICIT, source=TYPES[:2], target=TYPES[:2], how=["both"])
def identity(n, source, target, how):
    values = STEPS[6:] if "uint8" in (source, target) else STEPS
    layer = n.add_identity(n.given(values, source, dynamic=(0,)))
    if how != "dtype":
        layer.set_output_type(0, getattr(n.trt, target))
    if how != "set_output_type":
        n.output_types[layer.get_output(0)] = getattr(n.trt, target)
    return layer


@cases(source=TYPES, target=TYPES, how=["set_output_type", "dtype", "precision"])
def identity_then_use(n, source, target, how):
    layer, dtype = n.add_identity(n.given(STEPS, source)), getattr(n.trt, target)
    if how == "set_output_type":
        layer.set_output_type(0, dtype)
    else:
        setattr(layer if how == "precision" else layer.get_output(0), how, dtype)
    return n.add_concatenation([layer.get_output(0)] * 2)


@cases(int8=True, axis=[None, 1], zero=[None, "zeros", "others"], zero_type=["float32"])
@cases(int8=True, axis=[None], zero=["zeros", "others"], zero_type=["int8"])
@cases(DYNAMIC, int8=True, axis=[None, 1], zero=[None], zero_type=["float32"])
def quantize(n, axis, zero, zero_type):
    shape = () if axis is None else (3,)
    x = n.given(np.resize([*STEPS, -100, 100, 0.125, 0.375], (1, 3, 2, 4)), dynamic=(0,))
    scales = n.constant(np.resize([0.25, 0.5, 1], shape), "float32")
    points = np.resize([-60, 7, 100] if zero == "others" else [0], shape)
    for add in (n.add_quantize, n.add_dequantize):
        layer = n.set(add(x, scales), {} if axis is None else {"axis": axis})
        if zero:
            layer.set_input(2, n.constant(points, zero_type))
        x = layer.get_output(0)
    return x


@cases(int8=True, side=["quantize", "dequantize"], axis=[None, 1])
def zero_point_on_one_side(n, side, axis):
    shape = () if axis is None else (3,)
    x = n.given(np.resize([*STEPS, -100, 100, 0.125, 0.375], (1, 3, 2, 4)))
    for name in ("quantize", "dequantize"):
        scales = n.constant(np.resize([0.25, 0.5, 1], shape), "float32")
        layer = n.set(getattr(n, f"add_{name}")(x, scales), axis=axis or 0)
        if name == side:
            layer.set_input(2, n.constant(np.resize([-60, 7, 100], shape), "float32"))
        x = layer.get_output(0)
    return x


@cases(
    *EXPLICIT, settings=each("bounding_box_format", members("BoundingBoxFormat")), limits=[0, 1, 2]
)
def nms(n, settings, limits):
    """The number of rows depends on the data, and is at least four."""
    boxes = [[[0, 0, 4, 4], [1, 1, 4, 4], [3, 3, 6, 6], [9, 9, 8, 8]]]
    scores = [[[0.9, 0.1], [0.8, 0.7], [0.3, 0.6], [0.5, 0.2]]]
    inputs = (n.given(values, dynamic=(0,)) for values in (boxes, scores))
    layer = n.set(n.add_nms(*inputs, n.constant(3, "int32")), settings)
    for slot, threshold in list(enumerate([0.5, 0.4], 3))[:limits]:
        layer.set_input(slot, n.constant(threshold))
    return [
        n.add_gather(layer.get_output(0), n.constant(range(4), "int32"), 0),
        layer.get_output(1),
    ]


@cases(dtype=TYPES)
def non_zero(n, dtype):
    found = n.add_non_zero(n.given([[0, 1, 2], [3, 0, 0]], dtype)).get_output(0)
    return n.add_reduce(found, n.trt.ReduceOperation.SUM, 2, False)


@cases(IMPLICIT)
def broadcast_across_batch(n):
    shared = n.set(n.input(3), broadcast_across_batch=True)
    return n.add_elementwise(n.input(3), shared, n.trt.ElementWiseOperation.SUM)


@cases(kind=["softmax", "reduce", "unary", "scale", "pooling"], dtype=["float16"])
def output_type_assigned(n, kind, dtype):
    x = n.image(1, 2, 2)
    layer = {
        "softmax": lambda: n.set(n.add_softmax(x), axes=8),
        "reduce": lambda: n.add_reduce(x, n.trt.ReduceOperation.SUM, 8, False),
        "unary": lambda: n.add_unary(x, n.trt.UnaryOperation.NEG),
        "scale": lambda: n.add_scale(x, n.trt.ScaleMode.UNIFORM, n.keep([0.25])),
        "pooling": lambda: n.add_pooling(x, n.trt.PoolingType.MAX, (1, 2)),
    }[kind]()
    n.output_types[layer.get_output(0)] = getattr(n.trt, dtype)
    return layer
