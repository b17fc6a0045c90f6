"""Loops, conditionals, assertions and the RNNv2 layer."""

import itertools

from tests.oracle.sweep.sketch import DYNAMIC, EXPLICIT, IMPLICIT, STATIC, cases, members


def _apply(n, op, left, right):
    return n.add_elementwise(left, right, getattr(n.trt.ElementWiseOperation, op)).get_output(0)


@cases(
    kind=members("LoopOutput"), axis=[0, 1], reverse=[False, True], length=[3], dtype=["float32"]
)
@cases(kind=members("LoopOutput")[1:], axis=[0], reverse=[False], length=[5], dtype=["float32"])
@cases(
    *EXPLICIT, kind=members("LoopOutput"), axis=[1], reverse=[False], length=[3], dtype=["int32"]
)
def counted_loop(n, kind, axis, reverse, length, dtype):
    loop = n.add_loop()
    loop.add_trip_limit(n.constant(3, "int32"), n.trt.TripLimit.COUNT)
    item = loop.add_iterator(n.input(3, 3, dtype=dtype), axis, reverse).get_output(0)
    total = loop.add_recurrence(n.input(3, dtype=dtype))
    total.set_input(1, _apply(n, "SUM", total.get_output(0), item))
    output = loop.add_loop_output(total.get_output(0), kind, axis)
    if kind.name != "LAST_VALUE":
        output.set_input(1, n.constant(length, "int32"))
    return output


@cases(kind=members("LoopOutput"), limit=[4])
@cases(kind=["LoopOutput.LAST_VALUE"], limit=[0, 3])
def while_loop(n, kind, limit):
    """The condition reads constants only: the builder times the loop with arbitrary inputs."""
    loop = n.add_loop()
    count, state = loop.add_recurrence(n.constant(0)), loop.add_recurrence(n.given(1))
    goes_on = _apply(n, "LESS", count.get_output(0), n.constant(limit))
    loop.add_trip_limit(goes_on, n.trt.TripLimit.WHILE)
    count.set_input(1, _apply(n, "SUM", count.get_output(0), n.constant(1)))
    state.set_input(1, _apply(n, "SUM", state.get_output(0), state.get_output(0)))
    output = loop.add_loop_output(state.get_output(0), kind)
    if kind.name != "LAST_VALUE":
        output.set_input(1, n.constant(4, "int32"))
    return output


@cases(*EXPLICIT, condition=[False, True], dtype=["float32", "int32"])
def conditional(n, condition, dtype):
    branch = n.add_if_conditional()
    branch.set_condition(n.given(condition, "bool"))
    x = branch.add_input(n.input(2, 3, dtype=dtype)).get_output(0)
    return branch.add_output(_apply(n, "SUM", x, x), _apply(n, "PROD", x, x))


@cases(*EXPLICIT, size=[2, 3])
def assertion(n, size):
    x = n.input(2)
    sizes = n.add_shape(x).get_output(0)
    n.add_assertion(_apply(n, "LESS", n.constant([size - 1], "int32"), sizes), "too short")
    return n.add_identity(x)


GATES = {
    "RELU": ["INPUT"],
    "TANH": ["INPUT"],
    "LSTM": ["INPUT", "OUTPUT", "FORGET", "CELL"],
    "GRU": ["UPDATE", "RESET", "HIDDEN"],
}
CELLS, DIRECTIONS = members("RNNOperation"), members("RNNDirection")
HIDDEN, STEPS = 2, 3


@cases(op=CELLS, direction=DIRECTIONS, depth=[1], given=["nothing", "skip", "lengths+states"])
@cases(op=CELLS[2:], direction=DIRECTIONS, depth=[2], given=["states", "skip+lengths"])
@cases(
    op=CELLS[2:3], direction=DIRECTIONS[:1], depth=[1], given=["hidden", "cell", "no_bias", "half"]
)
@cases(
    op=CELLS[1:2], direction=DIRECTIONS[1:], depth=[1], given=["no_index", "two_indices+lengths"]
)
@cases(IMPLICIT, op=CELLS[2:], direction=DIRECTIONS, depth=[2], given=["no_index+lengths+states"])
@cases(IMPLICIT, DYNAMIC, op=CELLS[2:3], direction=DIRECTIONS[:1], depth=[1], given=["nothing"])
@cases(STATIC, op=CELLS[1:2], direction=DIRECTIONS[:1], depth=[1], given=["no_weights"])
def rnn(n, op, direction, depth, given):
    index = () if "no_index" in given else (1, 2) if "two_indices" in given else (2,)
    width, sides = HIDDEN if "skip" in given else 3, 1 + (direction.name == "BIDIRECTION")
    dtype = "float16" if "half" in given else "float32"
    layer = n.add_rnn_v2(n.input(*index, STEPS, width, dtype=dtype), depth, HIDDEN, STEPS, op)
    layer.direction = direction
    if "skip" in given:
        layer.input_mode = n.trt.RNNInputMode.SKIP
    if "lengths" in given:
        layer.seq_lengths = n.given({0: 2, 1: [2, 3], 2: [[1, 2]]}[len(index)], "int32")
    if "states" in given or "hidden" in given:
        layer.hidden_state = n.input(*index, depth * sides, HIDDEN)
    if op.name == "LSTM" and ("states" in given or "cell" in given):
        layer.cell_state = n.input(*index, depth * sides, HIDDEN)
    for level, name, is_w in itertools.product(range(depth * sides), GATES[op.name], (True, False)):
        gate, is_first = getattr(n.trt.RNNGateType, name), level < sides
        columns = HIDDEN if not is_w else width if is_first else HIDDEN * sides
        if not (is_w and is_first and "skip" in given) and given != "no_weights":
            layer.set_weights_for_gate(level, gate, is_w, n.weights(HIDDEN, columns, dtype=dtype))
        if given != "no_bias":
            layer.set_bias_for_gate(level, gate, is_w, n.weights(HIDDEN, dtype=dtype))
    return layer
