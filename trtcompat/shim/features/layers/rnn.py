"""`add_rnn_v2`. Its loops are added when the network is built, since settings come after it."""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from trtcompat import catalog
from trtcompat.backends.native import Network, Tensor
from trtcompat.builder.recurrent import Loops, Parameter, Rnn
from trtcompat.dtypes import Array
from trtcompat.errors import BuildError
from trtcompat.shim.core import Shim
from trtcompat.shim.features.layers.composed import COMPOSED, ComposedLayer
from trtcompat.shim.records import NetworkRecord


class _Members(enum.Enum):
    def __int__(self) -> int:
        return int(self.value)


class RNNOperation(_Members):
    RELU, TANH, LSTM, GRU = range(4)


class RNNDirection(_Members):
    UNIDIRECTION, BIDIRECTION = range(2)


class RNNInputMode(_Members):
    LINEAR, SKIP = range(2)


class RNNGateType(_Members):
    INPUT, OUTPUT, FORGET, UPDATE, RESET, CELL, HIDDEN = range(7)


_DATA, _HIDDEN_STATE, _CELL_STATE, _LENGTHS = range(4)


def _fixed(name: str) -> property:
    return property(lambda layer: getattr(layer._rnn, name))


def _choice(name: str, members: type[enum.Enum]) -> property:
    def assign(layer: IRNNv2Layer, member: enum.Enum) -> None:
        setattr(layer._rnn, name, members(member).name)
        layer._give_blanks()

    return property(lambda layer: members[getattr(layer._rnn, name)], assign)


def _input(index: int) -> property:
    return property(
        lambda layer: layer.get_input(index), lambda layer, tensor: layer.set_input(index, tensor)
    )


class IRNNv2Layer(ComposedLayer):
    _KIND = "RNN"
    num_inputs = 4
    num_layers, hidden_size = _fixed("num_layers"), _fixed("hidden_size")
    max_seq_length = _fixed("max_seq_length")
    op = _choice("op", RNNOperation)
    direction = _choice("direction", RNNDirection)
    input_mode = _choice("input_mode", RNNInputMode)
    hidden_state, cell_state = _input(_HIDDEN_STATE), _input(_CELL_STATE)
    seq_lengths = _input(_LENGTHS)

    def __init__(self, shim: Shim, net: NetworkRecord, data: Tensor, rnn: Rnn) -> None:
        super().__init__(net, IRNNv2Layer, shim.patched.LayerType.RNN_V2)
        self._rnn = rnn
        self.set_input(_DATA, data)
        self._give_blanks()

    @property
    def data_length(self) -> int:
        return self._net.shape_of(self._entered(_DATA))[-1]

    @property
    def num_outputs(self) -> int:
        return len(self._rnn.output_shapes())

    def set_weights_for_gate(
        self, layer_index: int, gate: RNNGateType, is_w: bool, weights: object
    ) -> None:
        self._rnn.parameters[Parameter("weights", layer_index, gate.name, is_w)] = _array(weights)

    def set_bias_for_gate(
        self, layer_index: int, gate: RNNGateType, is_w: bool, bias: object
    ) -> None:
        self._rnn.parameters[Parameter("bias", layer_index, gate.name, is_w)] = _array(bias)

    def get_weights_for_gate(self, layer_index: int, gate: RNNGateType, is_w: bool) -> Array:
        return _array(self._rnn.parameters.get(Parameter("weights", layer_index, gate.name, is_w)))

    def get_bias_for_gate(self, layer_index: int, gate: RNNGateType, is_w: bool) -> Array:
        return _array(self._rnn.parameters.get(Parameter("bias", layer_index, gate.name, is_w)))

    def add_loops(self) -> None:
        *states, lengths = (
            self._entered(index) if index in self._entries else None
            for index in (_HIDDEN_STATE, _CELL_STATE, _LENGTHS)
        )
        with self._adding_parts():
            try:
                self._give(self._loops().outputs(self._entered(_DATA), states, lengths))
            except BuildError as error:
                raise BuildError(f"The RNN layer {self.name!r} is incomplete. {error}") from None

    def _give_blanks(self) -> None:
        with self._adding_parts():
            self._give(self._loops().blanks(self._entered(_DATA)))

    def _loops(self) -> Loops:
        loops = Loops(self._net.library, self._net.unpatched, self._rnn)
        self._net.weights.append(loops.ops.weights)
        return loops


def _array(weights: Any) -> Array:
    given = weights.numpy() if hasattr(weights, "numpy") else weights
    return np.zeros(0, np.float32) if given is None else np.array(given).ravel()


def apply(shim: Shim) -> None:
    def add_rnn_v2(
        self: Network,
        input: Tensor,
        layer_count: int,
        hidden_size: int,
        max_seq_length: int,
        op: RNNOperation,
    ) -> IRNNv2Layer:
        rnn = Rnn(layer_count, hidden_size, max_seq_length, RNNOperation(op).name)
        return IRNNv2Layer(shim, shim.records.networks.of(self), input, rnn)

    shim.restore_all("INetworkDefinition", add_rnn_v2)
    for cls in (IRNNv2Layer, RNNOperation, RNNDirection, RNNInputMode, RNNGateType):
        shim.restore(catalog.MODULE, cls.__name__, cls)


def add_loops(net: NetworkRecord) -> None:
    for record in list(net.layers.values()):
        if isinstance(record.assigned.get(COMPOSED), IRNNv2Layer):
            record.assigned[COMPOSED].add_loops()
