"""A layer that the installed TensorRT lacks, made of several that it has."""

from __future__ import annotations

import contextlib
from typing import Iterator

from trtcompat.backends.native import Layer, Member, Tensor
from trtcompat.shim.features.implicit_batch import batch_axis
from trtcompat.shim.features.layers import naming
from trtcompat.shim.records import NetworkRecord

#: The key in `LayerRecord.assigned` of what `get_layer` gives in that layer's place.
COMPOSED = "composed"


class ComposedLayer:
    """What the script holds. Its tensors pass through identity layers, which keep their place."""

    #: What TensorRT 8 called an unnamed layer of this kind, if that is known.
    _KIND: str | None = None

    def __init__(self, net: NetworkRecord, layer_class: type, layer_type: Member) -> None:
        self.type = layer_type
        self._net, self._class = net, layer_class
        self._precision: Member | None = None
        self._first_part = net.unpatched.num_layers
        #: The indices of the identity layers. The first exit is the one that the network lists.
        self._entries: dict[int, int] = {}
        self._exits: list[int] = []

    @property
    def __class__(self) -> type:
        """For `isinstance`. Scripts assign it to reach a layer's own properties."""
        return self._class

    @__class__.setter
    def __class__(self, layer_class: type) -> None:
        pass

    @property
    def name(self) -> str:
        return self._listed().name

    @name.setter
    def name(self, name: str) -> None:
        self._listed().name = name

    @property
    def num_inputs(self) -> int:
        return max(self._entries) + 1

    @property
    def num_outputs(self) -> int:
        return len(self._exits)

    @property
    def precision(self) -> Member:
        """Only noted: the parts take their types as such layers do anywhere."""
        return self._precision if self._precision is not None else self._net.library.trt.float32

    @precision.setter
    def precision(self, dtype: Member) -> None:
        self._precision = dtype

    @property
    def precision_is_set(self) -> bool:
        return self._precision is not None

    def reset_precision(self) -> None:
        self._precision = None

    def get_input(self, index: int) -> Tensor | None:
        if index not in self._entries:
            return None
        return self._net.tag(self._net.own_layer(self._entries[index]).get_input(0))

    def set_input(self, index: int, tensor: Tensor) -> None:
        with self._adding_parts():
            source = batch_axis.repeated(self._net, tensor) if self._net.implicit else tensor
            if index in self._entries:
                self._net.own_layer(self._entries[index]).set_input(0, source)
            else:
                self._entries[index] = self._add_identity(source)

    def get_output(self, index: int) -> Tensor | None:
        if not 0 <= index < self.num_outputs:
            return None
        return self._net.tag(self._net.own_layer(self._exits[index]).get_output(0))

    def get_output_type(self, index: int) -> Member:
        return self._net.library.unpatched(
            self._net.own_layer(self._exits[index]).get_output(0)
        ).dtype

    def set_output_type(self, index: int, dtype: Member) -> None:
        """A request for a precision, like `precision`."""

    def output_type_is_set(self, index: int) -> bool:
        return False

    def _entered(self, index: int) -> Tensor:
        """An input as the parts read it."""
        return self._net.own_layer(self._entries[index]).get_output(0)

    def _give(self, results: list[Tensor]) -> None:
        """Make these the outputs. Whatever reads an output already goes on doing so."""
        is_new = not self._exits
        with self._adding_parts():
            for index, result in zip(self._exits, results):
                self._net.own_layer(index).set_input(0, result)
            self._exits += map(self._add_identity, results[len(self._exits) :])
        if is_new:
            self._net.records.layers.of(self._listed()).assigned[COMPOSED] = self
            outputs = [self._net.own_layer(index).get_output(0) for index in self._exits]
            naming.name_new_layer(self._net, self._exits[0], outputs, self._KIND)

    @contextlib.contextmanager
    def _adding_parts(self) -> Iterator[None]:
        net = self._net
        first = net.unpatched.num_layers if self._exits else self._first_part
        net.note_edit()
        try:
            yield
        finally:
            parts = set(range(first, net.unpatched.num_layers)).difference(self._exits[:1])
            net.helpers = sorted(parts.union(net.helpers))

    def _listed(self) -> Layer:
        layer = self._net.unpatched.get_layer(self._exits[0])
        self._net.tag_layer(layer, self._exits[0])
        return layer

    def _add_identity(self, tensor: Tensor) -> int:
        self._net.unpatched.add_identity(tensor)
        return self._net.unpatched.num_layers - 1
