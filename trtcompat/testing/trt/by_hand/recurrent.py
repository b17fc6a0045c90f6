"""TensorRT 8's recurrent layer."""

from __future__ import annotations

from typing import Any

import numpy as np

from trtcompat.dtypes import Array
from trtcompat.testing.trt.by_hand.base import NO_WEIGHTS, HandLayer
from trtcompat.testing.trt.emitting import INT32, Value, require
from trtcompat.testing.trt.layers import Graph, ITensor, forget
from trtcompat.testing.trt.world import (
    RNNDirection,
    RNNGateType,
    RNNInputMode,
    RNNOperation,
    WeightsArray,
)

# The operator of each operation, and its gates in ONNX's order.
_CELLS = {
    "RELU": ("RNN", ["INPUT"]),
    "TANH": ("RNN", ["INPUT"]),
    "LSTM": ("LSTM", ["INPUT", "OUTPUT", "FORGET", "CELL"]),
    "GRU": ("GRU", ["UPDATE", "RESET", "HIDDEN"]),
}


def _input(index: int) -> Any:
    def get(layer: HandLayer) -> ITensor | None:
        return layer.get_input(index)

    return property(get, lambda layer, tensor: layer.set_input(index, tensor))


class IRNNv2Layer(HandLayer):
    kind, title = "RNN_V2", "RNN"
    num_layers: int
    hidden_size: int
    max_seq_length: int
    op: RNNOperation
    input_mode: RNNInputMode = "LINEAR"
    direction: RNNDirection = "UNIDIRECTION"
    hidden_state, cell_state, seq_lengths = _input(1), _input(2), _input(3)

    def __init__(self, network: Graph, inputs: list[ITensor], **settings: Any) -> None:
        self.output_count = 3 if settings["op"] == "LSTM" else 2
        self._gates: dict[tuple[str, int, str, bool], Array] = {}
        super().__init__(network, [*inputs, None, None, None], **settings)

    @property
    def data_length(self) -> int:
        return (self.known_inputs()[0].shape or (0,))[-1]

    def set_weights_for_gate(
        self, layer_index: int, gate: RNNGateType, is_w: bool, weights: WeightsArray
    ) -> None:
        self._gates["weights", layer_index, gate, is_w] = weights
        forget([self])

    def set_bias_for_gate(
        self, layer_index: int, gate: RNNGateType, is_w: bool, bias: WeightsArray
    ) -> None:
        self._gates["bias", layer_index, gate, is_w] = bias
        forget([self])

    def get_weights_for_gate(self, layer_index: int, gate: RNNGateType, is_w: bool) -> WeightsArray:
        return self._gates.get(("weights", layer_index, gate, is_w), NO_WEIGHTS)

    def get_bias_for_gate(self, layer_index: int, gate: RNNGateType, is_w: bool) -> WeightsArray:
        return self._gates.get(("bias", layer_index, gate, is_w), NO_WEIGHTS)

    def emit(self, x: Value, *others: Value | None) -> list[Value]:
        require(x.rank >= 2 and -1 not in x.shape[-2:], "Its last two axes must be fixed.")
        *index, steps, width = x.shape
        ways, size = 1 + (self.direction == "BIDIRECTION"), self.hidden_size
        *initial, lengths = (*others, None, None, None)[:3]
        lengths = lengths.reshape([-1]).cast(INT32) if lengths else None
        (operator, gates), count = _CELLS[self.op], 2 + (self.op == "LSTM")
        settings: dict[str, Any] = {"direction": "bidirectional" if ways == 2 else "forward"}
        if operator == "RNN":
            settings["activations"] = [self.op.capitalize()] * ways
        elif operator == "GRU":
            settings["linear_before_reset"] = 1
        state_shape = (self.num_layers * ways, size)
        sequence, last = x.reshape([-1, steps, width]).transpose([1, 0, 2]), []
        for layer in range(self.num_layers):
            rows = range(layer * ways, (layer + 1) * ways)
            w, r, *biases = (
                np.stack([self._joined(what, row, gates, is_w, columns) for row in rows])
                for what, is_w, columns in (
                    ("weights", True, ways * size if layer else width),
                    ("weights", False, size),
                    ("bias", True, 1),
                    ("bias", False, 1),
                )
            )
            weights = map(self.g.constant, (w, r, np.concatenate(biases, 1)[..., 0]))
            states = [
                state and state.reshape([-1, *state_shape]).take(rows, 1).transpose([1, 0, 2])
                for state in initial[: count - 1]
            ]
            found, *ends = self.g.several(
                count, operator, sequence, *weights, lengths, *states, hidden_size=size, **settings
            )
            sequence = found.transpose([0, 2, 1, 3]).reshape([0, 0, -1])
            last.append(ends)
        results = [sequence, *(self.g.op("Concat", *ends, axis=0) for ends in zip(*last))]
        leading = x.op("Shape").take(range(len(index)))
        return [
            result.transpose([1, 0, 2])
            .reshape(leading.op("Concat", shape, axis=0))
            .shaped([*index, *shape])
            for result, shape in zip(results, [(steps, ways * size), state_shape, state_shape])
        ]

    def _joined(self, what: str, row: int, gates: list[str], is_w: bool, columns: int) -> Array:
        """The matrices of all gates. Until the build, those that are missing count as zeros."""
        size, parts = self.hidden_size, []
        first = row < 1 + (self.direction == "BIDIRECTION")
        for gate in gates:
            part = self._gates.get((what, row, gate, is_w), NO_WEIGHTS)
            if self.input_mode == "SKIP" and first and is_w and what == "weights":
                require(
                    columns == size, "To skip the input's weights, it must have the hidden size."
                )
                part = np.eye(size)
            elif not part.size and not self.network.is_building:
                part = np.zeros(size * columns)
            require(part.size == size * columns, f"The {what} of gate {gate} do not fit.")
            parts.append(part.reshape(size, columns))
        return np.concatenate(parts).astype(np.float32)
