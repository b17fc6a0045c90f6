"""Layers that move or make values: shuffle, slice, gather, scatter, concatenation, fill."""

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
SHUFFLES = [
    {},
    {"first_transpose": (2, 0, 1)},
    {"second_transpose": (1, 2, 0)},
    {"reshape_dims": (0, -1)},
    {"reshape_dims": (-1,)},
    {"reshape_dims": (0, 0, 1, -1)},
    {"reshape_dims": (-1, 2), "zero_is_placeholder": False},
    {"first_transpose": (1, 0, 2), "reshape_dims": (0, -1), "second_transpose": (1, 0)},
    {"first_transpose": (1, 0, 2, 3)},
    {"first_transpose": (1, 0)},
    {"reshape_dims": (2, 3, 2, 0)},
]


@cases(*ALL_MODES, settings=SHUFFLES, dtype=["float32"])
@cases(STATIC, IMPLICIT, settings=SHUFFLES[7:8], dtype=TYPES[1:])
def shuffle(n, settings, dtype):
    return n.set(n.add_shuffle(n.input(2, 3, 2, dtype=dtype)), settings)


@cases(*EXPLICIT, source=["constant", "shape", "input"])
def shuffle_to_tensor(n, source):
    layer = n.add_shuffle(n.input(2, 3, 2))
    if source == "shape":
        shape = n.add_shape(n.input(2, 6)).get_output(0)
    else:
        shape = n.constant([0, -1], "int32") if source == "constant" else n.shape_input(-1, 3)
    layer.set_input(1, shape)
    return layer


@cases(STATIC, IMPLICIT)
def shuffle_to_scalar(n):
    return n.set(n.add_shuffle(n.input(1, 1)), reshape_dims=())


SLICE_MODES = each("mode", members("SliceMode"))
INSIDE = [((0, 1), (2, 2), (1, 2)), ((2, 3), (2, 4), (-2, -1)), ((1, 1), (2, 2), (0, 1))]
OUTSIDE = [((-2, -1), (6, 7), (1, 1)), ((1, 9), (2, 7), (1, -3))]


@cases(*ALL_MODES, box=INSIDE, settings=[{}], dtype=["float32"])
@cases(*ALL_MODES, box=OUTSIDE, settings=SLICE_MODES[3:], dtype=["float32"])
@cases(box=[INSIDE[1], OUTSIDE[0]], settings=SLICE_MODES, dtype=TYPES)
def slicing(n, box, settings, dtype):
    return n.set(n.add_slice(n.input(3, 4, dtype=dtype), *box), settings)


@cases(STATIC, IMPLICIT)
def slice_assigned_later(n):
    layer = n.add_slice(n.input(3, 4), (0, 0), (1, 1), (1, 1))
    return n.set(layer, start=(1, 0), shape=(2, 2), stride=(1, 3))


@cases(dtype=TYPES[:2], value_type=TYPES[:2], shape=[(), (1,)])
def slice_fill_value(n, dtype, value_type, shape):
    layer = n.add_slice(n.input(2, 2, dtype=dtype), (-1, 0), (3, 4), (1, 1))
    layer.mode = n.trt.SliceMode.FILL
    layer.set_input(4, n.constant(np.full(shape, 7), value_type))
    return layer


@cases(*EXPLICIT, slot=[1, 2, 3], source=["constant", "input"])
def slice_by_tensor(n, slot, source):
    layer = n.add_slice(n.input(4, 5), (0, 0), (2, 2), (1, 1))
    layer.set_input(
        slot, n.constant([1, 3], "int32") if source == "constant" else n.shape_input(1, 3)
    )
    return layer


@cases(*ALL_MODES, rank=[1, 2, 3, 4, 5], settings=[{}], dtype=["float32"])
@cases(*ALL_MODES, rank=[3], settings=each("axis", [0, 1, 2])[1:], dtype=["float32"])
@cases(STATIC, IMPLICIT, rank=[2], settings=[{"axis": 1}], dtype=TYPES[1:])
def concatenation(n, rank, settings, dtype):
    shape = [2, 2, 1, 2, 1][:rank]
    return n.set(n.add_concatenation([n.input(*shape, dtype=dtype) for _ in range(2)]), settings)


@cases(STATIC, IMPLICIT, dtype=["float32", "float16", "int32"])
def concatenation_with_constant(n, dtype):
    x = n.input(2, 2)
    return n.add_concatenation([x, n.constant(n.values((2, 2), dtype)), x])


@cases(*ALL_MODES, axis=[0, 1, 2], indices=[[1, 0, 1], 1], dtype=["float32"])
@cases(STATIC, IMPLICIT, axis=[1], indices=[[[2], [0]], [-1, -3], [3, 100, -4]], dtype=TYPES)
def gather(n, axis, indices, dtype):
    return n.add_gather(n.input(2, 3, 2, dtype=dtype), n.given(indices, "int32"), axis)


@cases(STATIC, IMPLICIT, constant=["data", "indices"], indices=[[2, 0], [-1, 1], [5, 0]])
def gather_constant(n, constant, indices):
    if constant == "data":
        return n.add_gather(n.constant(n.values((3, 2))), n.given(indices, "int32"), 0)
    return n.add_gather(n.input(3, 2), n.constant(indices, "int32"), 0)


@cases(
    mode=members("GatherMode"),
    settings=[{}, {"axis": 1}, {"axis": 1, "num_elementwise_dims": 1}, {"num_elementwise_dims": 1}],
    last=[0, -1],
)
@cases(DYNAMIC, IMPLICIT, mode=members("GatherMode"), settings=[{}], last=[0])
def gather_v2(n, mode, settings, last):
    indices = n.given([[[1, 0], [0, 1]], [[1, 1], [0, last]]], "int32", dynamic=(0,))
    return n.set(n.add_gather_v2(n.input(2, 2, 2), indices, mode), settings)


@cases(*EXPLICIT, settings=each("axis", [0, 1, -1]), last=[0, -3], dtype=["float32"])
@cases(settings=[{}], last=[0], dtype=TYPES[1:])
def scatter_elements(n, settings, last, dtype):
    indices = n.given([[1, 2], [2, last]], "int32")
    data, updates = n.input(3, 3, dtype=dtype), n.input(2, 2, dtype=dtype, dynamic=())
    return n.set(n.add_scatter(data, indices, updates, n.trt.ScatterMode.ELEMENT), settings)


@cases(*EXPLICIT, indices=[[[2], [0]], [[0, 1], [2, 2]], [[-1], [1]]], dtype=TYPES[:2])
def scatter_nd(n, indices, dtype):
    updates = n.input(*(2, 3)[: 3 - len(indices[0])], dtype=dtype, dynamic=())
    data = n.input(3, 3, dtype=dtype)
    return n.add_scatter(data, n.given(indices, "int32"), updates, n.trt.ScatterMode.ND)


@cases(axis=[0, 1, 2, -1], dtype=TYPES[:2], last=[1])
@cases(*EXPLICIT, axis=[-1], dtype=["float32"], last=[-1, 5])
def one_hot(n, axis, dtype, last):
    indices = n.given([[0, 2], [1, last]], "int32", dynamic=(0,))
    return n.add_one_hot(indices, n.constant([-2, 5], dtype), n.constant(3, "int32"), axis)


@cases(STATIC, IMPLICIT, dtype=[*TYPES, "float16"], shape=[(), (2, 3)])
def constant(n, dtype, shape):
    return [n.constant(n.values(shape, dtype)), n.add_identity(n.input(1))]


@cases(STATIC, IMPLICIT)
def constant_assigned_later(n):
    layer = n.set(n.add_constant((1,), n.weights(1)), weights=n.weights(6), shape=(2, 3))
    return n.add_elementwise(n.input(2, 3), layer.get_output(0), n.trt.ElementWiseOperation.SUM)


@cases(*ALL_MODES, rank=[1, 3])
def shape(n, rank):
    return n.add_shape(n.input(*(2, 3, 4)[:rank]))


@cases(*EXPLICIT, op=[f"ElementWiseOperation.{op}" for op in ("SUB", "DIV", "FLOOR_DIV", "MIN")])
def shape_arithmetic(n, op):
    sizes = n.add_shape(n.input(5, 3)).get_output(0)
    return n.add_elementwise(sizes, n.constant([-2, 2], "int32"), op)


@cases(
    settings=[{}, {"alpha": 2.5}, {"beta": -0.5}, {"alpha": 1, "beta": 3}, {"shape": (3,)}],
    dtype=[None],
)
@cases(settings=[{"alpha": 1, "beta": 3}, {"alpha": 0.5, "beta": 1.5}], dtype=["int32", "float32"])
def fill(n, settings, dtype):
    layer = n.set(n.add_fill((5,), n.trt.FillOperation.LINSPACE), settings)
    if dtype:
        layer.set_output_type(0, getattr(n.trt, dtype))
    return [layer, n.add_identity(n.input(1))]


@cases(*EXPLICIT, dtype=TYPES[:2], typed=[False, True])
def fill_by_tensors(n, dtype, typed):
    layer = n.add_fill((1, 1), n.trt.FillOperation.LINSPACE)
    layer.set_input(0, n.add_shape(n.input(2, 3)).get_output(0))
    layer.set_input(1, n.given(3, dtype))
    layer.set_input(2, n.given([10, -1], dtype))
    if typed:
        layer.set_output_type(0, getattr(n.trt, dtype))
    return layer


@cases(op=members("FillOperation")[1:], settings=[{}, {"alpha": 2, "beta": 6}])
def fill_at_random(n, op, settings):
    """Only the distribution can agree: the mean and the mean square, of many values."""
    values = n.set(n.add_fill((4096, 4096), op), settings).get_output(0)
    squares = n.add_elementwise(values, values, n.trt.ElementWiseOperation.PROD).get_output(0)
    means = [n.add_reduce(x, n.trt.ReduceOperation.AVG, 3, True) for x in (values, squares)]
    return n.add_concatenation([*(mean.get_output(0) for mean in means), n.given([[1]])])
