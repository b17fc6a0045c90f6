"""`INetworkDefinition`: each new layer is tagged and adapted, and helper layers are hidden."""

from __future__ import annotations

import functools
from typing import Any, Callable

from trtcompat.backends.native import Layer, Network, Tensor
from trtcompat.errors import BuildError
from trtcompat.shim import messages, report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.implicit_batch import batch_axis
from trtcompat.shim.features.layers import naming, resize, wiring
from trtcompat.shim.features.layers.composed import COMPOSED
from trtcompat.shim.features.weak_typing import tensor_formats, tensor_types, weak_types
from trtcompat.shim.records import LayerRecord

_OWNER = "INetworkDefinition"
_EDITS = ("mark_output", "unmark_output", "mark_output_for_shapes", "remove_tensor")


def apply(shim: Shim) -> None:
    _override_adding(shim)
    _override_listing(shim)
    _override_edits(shim)

    def add_matrix_multiply_deprecated(
        self: Network, input0: Tensor, transpose0: bool, input1: Tensor, transpose1: bool
    ) -> object:
        ops = shim.patched.MatrixOperation
        op0, op1 = (ops.TRANSPOSE if wanted else ops.NONE for wanted in (transpose0, transpose1))
        return self.add_matrix_multiply(input0, op0, input1, op1)

    shim.restore(_OWNER, "add_matrix_multiply_deprecated", add_matrix_multiply_deprecated)
    shim.restore(_OWNER, "has_explicit_precision", property(lambda self: False))


def _override_adding(shim: Shim) -> None:
    library = shim.library
    for owner in filter(library.has, (_OWNER, "ILoop", "IIfConditional")):
        cls = getattr(library.trt, owner)
        for name in list(vars(cls)):
            if name.startswith(("add_", "set_condition")) and library.has(f"{owner}.{name}"):
                shim.override(owner, name, _adding(shim, owner, name))


def _adding(shim: Shim, owner: str, name: str) -> Callable[..., object]:
    library = shim.library
    native = getattr(library.unpatched(getattr(library.trt, owner)), name)
    call = weak_types.with_default_output_type(library, name, native)

    @functools.wraps(native)
    def add(self: object, *args: object, **kwargs: object) -> object:
        net = shim.records.networks.of(self) if owner == _OWNER else shim.records.homes.get(self)
        if net is None:  # a loop or a conditional from before `install`
            return native(self, *args, **kwargs)
        net.note_edit()
        try:
            if net.implicit:
                args, kwargs = batch_axis.arguments_for(name, args, kwargs)
        except BuildError as error:
            messages.say_once(str(error))
            return None
        added: Any = call(self, *args, **kwargs)
        if (
            (owner, name) == (_OWNER, "add_input")
            and added is not None
            and net.unpatched.num_layers
        ):
            net.late_inputs[net.unpatched.num_inputs - 1] = net.unpatched.num_layers
        if not isinstance(added, library.trt.ILayer):
            return net.tag(added)
        adopt(net.tag_layer(added, net.unpatched.num_layers - 1), added, name)
        return added

    add.__name__ = name
    return add


def adopt(record: LayerRecord, layer: Layer, method: str) -> None:
    """Give a new layer the meaning that the script's TensorRT gave it."""
    net = record.net
    if net.mixes_types:
        weak_types.widen_own_weights(net, layer)
    for slot in range(record.unpatched.num_inputs):
        wiring.connect(record, slot, record.input(slot))
    if net.implicit:
        batch_axis.shift(record, layer, method)
    if method == "add_resize":
        resize.note_default(record)
    if method == "add_shape" and net.narrows_int64:
        _narrow_output(record)
    outputs = [layer.get_output(slot) for slot in range(record.unpatched.num_outputs)]
    kind = "Fully Connected" if record.fully_connected else None
    naming.name_new_layer(net, record.index, outputs, kind)
    if method == "add_identity":
        tensor_types.infer(net, record.input(0))


def _narrow_output(record: LayerRecord) -> None:
    net = record.net
    wide = record.unpatched.get_output(0)
    naming.rename_tensor(net, wide, f"{net.library.unpatched(wide).name} (int64)")
    net.add_helper("add_cast", wide, net.library.trt.DataType.INT32)
    record.stand_in = net.helpers[-1]
    report.hit(_OWNER, "add_shape")


def _override_listing(shim: Shim) -> None:
    library = shim.library

    def count(self: Network) -> int:
        return library.unpatched(self).num_layers - len(shim.records.networks.of(self).helpers)

    def get_layer(self: Network, index: int) -> object:
        net = shim.records.networks.of(self)
        for helper in net.helpers:
            index += helper <= index
        layer = net.unpatched.get_layer(index)
        return layer and net.tag_layer(layer, index).assigned.get(COMPOSED, layer)

    def __getitem__(self: Network, index: int) -> object:
        return get_layer(self, range(count(self))[index])

    def get_input(self: Network, index: int) -> object:
        return shim.records.networks.of(self).tag(library.unpatched(self).get_input(index))

    def get_output(self: Network, index: int) -> object:
        return shim.records.networks.of(self).tag(library.unpatched(self).get_output(index))

    shim.override_all(_OWNER, get_layer, __getitem__, get_input, get_output)
    shim.override(_OWNER, "num_layers", property(count))
    shim.override(_OWNER, "__len__", count)


def _override_edits(shim: Shim) -> None:
    library = shim.library

    def editing(name: str) -> Callable[..., object]:
        def edit(self: Network, tensor: Tensor) -> object:
            net = shim.records.networks.of(self)
            net.note_edit()
            if name == "mark_output":
                tensor_types.before_marking(net, tensor)
            elif name == "unmark_output":
                tensor_types.before_unmarking(net, tensor)
            result = getattr(library.unpatched(self), name)(tensor)
            if name == "mark_output":
                tensor_formats.after_marking(net, tensor)
            return result

        return edit

    for name in _EDITS:
        if library.has(f"{_OWNER}.{name}"):
            shim.override(_OWNER, name, editing(name))
