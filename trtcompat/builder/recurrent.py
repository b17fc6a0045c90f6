"""TensorRT 8's RNNv2 layer, built from loops."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable, Mapping, NamedTuple, Sequence

import numpy as np

from trtcompat.backends.library import Library
from trtcompat.backends.native import Layer, Network, Tensor
from trtcompat.builder.stock_plugins.layer_ops import LayerOps
from trtcompat.builder.stock_plugins.ops import FLOAT, INT32, Value
from trtcompat.dtypes import Array
from trtcompat.errors import BuildError

Gates = Mapping[str, Value]


class Cell(NamedTuple):
    gates: tuple[str, ...]
    #: From each gate's share of the input, its share of the hidden state, and the states.
    step: Callable[..., Sequence[Value]]
    states: int = 1


def _lstm(x: Gates, h: Gates, hidden: Value, cell: Value) -> list[Value]:
    take, keep, give = ((x[g] + h[g]).apply("Sigmoid") for g in ("INPUT", "FORGET", "OUTPUT"))
    cell = keep * cell + take * (x["CELL"] + h["CELL"]).apply("Tanh")
    return [give * cell.apply("Tanh"), cell]


def _gru(x: Gates, h: Gates, hidden: Value) -> list[Value]:
    update, reset = ((x[g] + h[g]).apply("Sigmoid") for g in ("UPDATE", "RESET"))
    candidate = (x["HIDDEN"] + reset * h["HIDDEN"]).apply("Tanh")
    return [candidate + update * (hidden - candidate)]


CELLS = {
    "RELU": Cell(("INPUT",), lambda x, h, _: [(x["INPUT"] + h["INPUT"]).at_least(0)]),
    "TANH": Cell(("INPUT",), lambda x, h, _: [(x["INPUT"] + h["INPUT"]).apply("Tanh")]),
    "LSTM": Cell(("INPUT", "OUTPUT", "FORGET", "CELL"), _lstm, states=2),
    "GRU": Cell(("UPDATE", "RESET", "HIDDEN"), _gru),
}


class Parameter(NamedTuple):
    kind: str
    """"weights" or "bias"."""
    #: Where there are two directions, each level of the stack has two indices.
    layer_index: int
    gate: str
    #: Whether it belongs to the input, and not to the hidden state.
    is_w: bool


@dataclass
class Rnn:
    """The layer's settings, with the members of its enums by name."""

    num_layers: int
    hidden_size: int
    max_seq_length: int
    op: str
    direction: str = "UNIDIRECTION"
    input_mode: str = "LINEAR"
    parameters: dict[Parameter, Array] = field(default_factory=dict)

    @property
    def sides(self) -> int:
        return 2 if self.direction == "BIDIRECTION" else 1

    def output_shapes(self) -> list[tuple[int, int]]:
        """The last two axes of the sequence, and of each final state."""
        state = (self.num_layers * self.sides, self.hidden_size)
        sequence = (self.max_seq_length, self.sides * self.hidden_size)
        return [sequence, *[state] * CELLS[self.op].states]


class Loops:
    """Adds one RNN to an unpatched view of a network. All its index axes are folded into one."""

    def __init__(self, library: Library, network: Network, rnn: Rnn) -> None:
        self.ops = LayerOps(library, network)
        self._trt, self._own, self._network = library.trt, library.unpatched, network
        self._rnn, self._cell = rnn, CELLS[rnn.op]

    def blanks(self, data: Tensor) -> list[Tensor]:
        """Tensors of the outputs' shapes, for the time in which the settings may still change."""
        shapes = self._rnn.output_shapes()
        return [self._zeros(*self._index(data), *shape).handle for shape in shapes]

    def outputs(
        self, data: Tensor, states: Sequence[Tensor | None], lengths: Tensor | None
    ) -> list[Tensor]:
        """The sequence and the final states, from the initial hidden and cell states."""
        rnn, ops = self._rnn, self.ops
        shapes, steps = rnn.output_shapes(), rnn.max_seq_length
        sequence = ops.value(data).cast(FLOAT).reshape(-1, steps, self._own(data).shape[-1])
        starts = [
            self._zeros(sequence.length(0), *shape)
            if state is None
            else ops.value(state).cast(FLOAT).reshape(-1, *shape)
            for state, shape in zip(states, shapes[1:])
        ]
        mask = None
        if lengths is not None:
            mask = ops.value(lengths).cast(INT32).reshape(-1, 1, 1) > ops.constant(
                np.arange(steps, dtype=INT32).reshape(1, steps, 1)
            )
        ends = []
        for level in range(rnn.num_layers):
            indices = range(level * rnn.sides, (level + 1) * rnn.sides)
            passes = [self._pass(index, sequence, starts, mask) for index in indices]
            sequence = ops.concat([hidden for hidden, *_ in passes], 2)
            ends += [last for _, *last in passes]
        results = [sequence, *(ops.concat(state, 1) for state in zip(*ends))]
        return [x.reshape(*self._index(data), *shape).handle for x, shape in zip(results, shapes)]

    def _pass(
        self, index: int, sequence: Value, starts: Sequence[Value], mask: Value | None
    ) -> list[Value]:
        """One direction of one level: each step's hidden state, and then the final states."""
        rnn, ops, kinds = self._rnn, self.ops, self._trt.LoopOutput
        backwards, size = bool(index % rnn.sides), rnn.hidden_size
        steps = ops.constant(np.array(rnn.max_seq_length, INT32)).handle
        shares = {gate: self._share(sequence, index, gate, True) for gate in self._cell.gates}
        firsts = [start.take([index], 1).reshape(-1, size) for start in starts]

        loop = self._own(self._network.add_loop())
        loop.add_trip_limit(steps, self._trt.TripLimit.COUNT)
        recurrences = [loop.add_recurrence(first.handle) for first in firsts]
        states = [self._result(recurrence) for recurrence in recurrences]
        x = {g: self._result(loop.add_iterator(v.handle, 1, backwards)) for g, v in shares.items()}
        h = {gate: self._share(states[0], index, gate, False) for gate in shares}
        following = self._cell.step(x, h, *states)
        hidden = following[0]
        if mask is not None:  # past its end, a sequence keeps its states and gives zeros
            goes_on = self._result(loop.add_iterator(mask.handle, 1, backwards))
            following = [ops.where(goes_on, new, old) for new, old in zip(following, states)]
            hidden = ops.where(goes_on, hidden, 0)
        for recurrence, value in zip(recurrences, following):
            self._own(recurrence).set_input(1, value.handle)

        order = kinds.REVERSE if backwards else kinds.CONCATENATE
        collected = loop.add_loop_output(hidden.handle, order, 1)
        self._own(collected).set_input(1, steps)
        lasts = (loop.add_loop_output(state.handle, kinds.LAST_VALUE) for state in states)
        return [self._result(collected), *(self._result(x).reshape(-1, 1, size) for x in lasts)]

    def _share(self, source: Value, index: int, gate: str, is_w: bool) -> Value:
        """What the input or the hidden state adds to a gate."""
        rnn, plain = self._rnn, self._trt.MatrixOperation.NONE
        *outer, width = self._own(source.handle).shape
        if not (is_w and index < rnn.sides and rnn.input_mode == "SKIP"):
            weights = self._read(Parameter("weights", index, gate, is_w), width)
            matrix = self.ops.constant(weights.T.reshape(*[1] * (len(outer) - 1), width, -1))
            product = self._network.add_matrix_multiply(source.handle, plain, matrix.handle, plain)
            source = self._result(product)
        elif width != rnn.hidden_size:
            raise BuildError(f"With RNNInputMode.SKIP its input must be {rnn.hidden_size} wide.")
        return source + self._read(Parameter("bias", index, gate, is_w), 1).ravel()

    def _read(self, parameter: Parameter, columns: int) -> Array:
        kind, index, gate, is_w = parameter
        values, count = self._rnn.parameters.get(parameter), self._rnn.hidden_size * columns
        if values is None or values.size != count:
            call = f"set_{kind}_for_gate({index}, trt.RNNGateType.{gate}, {is_w}, ...)"
            raise BuildError(f"Call {call} on it, with {count} values.")
        return values.astype(FLOAT).reshape(-1, columns)

    def _index(self, data: Tensor) -> list[Value | int]:
        lengths = enumerate(tuple(self._own(data).shape)[:-2])
        return [self.ops.value(data).length(axis) if n == -1 else n for axis, n in lengths]

    def _zeros(self, *lengths: Value | int) -> Value:
        return self.ops.constant(np.zeros([1] * len(lengths), FLOAT)).expand(*lengths)

    def _result(self, layer: Layer) -> Value:
        return self.ops.value(self._own(layer).get_output(0))
