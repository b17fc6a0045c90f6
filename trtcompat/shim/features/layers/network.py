"""`INetworkDefinition`: each new layer is tagged and adapted, and helper layers are hidden."""

from __future__ import annotations

import functools
from typing import Any, Callable

from trtcompat.errors import BuildError
from trtcompat.shim import messages, report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.implicit_batch import batch_axis
from trtcompat.shim.features.layers import wiring
from trtcompat.shim.features.weak_typing import tensor_types, weak_types
from trtcompat.shim.records import GRAPHS, LayerRecord, graph_of

_OWNER = "INetworkDefinition"
_EDITS = ("mark_output", "unmark_output", "mark_output_for_shapes", "remove_tensor")


def install(shim: Shim) -> None:
    for step in (_override_adding, _override_listing, _override_edits):
        shim.once(step)

    def add_matrix_multiply_deprecated(
        self: Any, input0: Any, transpose0: bool, input1: Any, transpose1: bool
    ) -> Any:
        ops = shim.trt.MatrixOperation
        op0, op1 = (ops.TRANSPOSE if wanted else ops.NONE for wanted in (transpose0, transpose1))
        return self.add_matrix_multiply(input0, op0, input1, op1)

    shim.restore(_OWNER, "add_matrix_multiply_deprecated", add_matrix_multiply_deprecated)
    shim.restore(_OWNER, "has_explicit_precision", property(lambda self: False))


def _override_adding(shim: Shim) -> None:
    library = shim.library
    for owner in filter(library.has, (_OWNER, "ILoop", "IIfConditional")):
        cls = getattr(library.trt, owner)
        for name in list(vars(cls)):
            if name.startswith("add_") and library.has(f"{owner}.{name}"):
                shim.override(owner, name, _adding(shim, owner, name))


def _adding(shim: Shim, owner: str, name: str) -> Callable[..., Any]:
    library = shim.library
    native = getattr(library.own(getattr(library.trt, owner)), name)
    call = weak_types.with_default_output_type(library, name, native)

    @functools.wraps(native)
    def add(self: Any, *args: Any, **kwargs: Any) -> Any:
        graph = graph_of(library, self) if owner == _OWNER else GRAPHS.get(self)
        if graph is None:  # a loop or a conditional from before `install`
            return native(self, *args, **kwargs)
        graph.note_edit()
        try:
            if graph.implicit:
                args, kwargs = batch_axis.arguments_for(name, args, kwargs)
        except BuildError as error:
            messages.say_once(str(error))
            return None
        added = call(self, *args, **kwargs)
        if (owner, name) == (_OWNER, "add_input") and added is not None and graph.own.num_layers:
            graph.late_inputs[graph.own.num_inputs - 1] = graph.own.num_layers
        if not isinstance(added, library.trt.ILayer):
            return graph.tag(added)
        adopt(graph.tag_layer(added, graph.own.num_layers - 1), added, name)
        return added

    add.__name__ = name
    return add


def adopt(record: LayerRecord, layer: Any, method: str) -> None:
    """Give a new layer the meaning that the script's TensorRT gave it."""
    graph = record.graph
    if graph.mixes_types:
        weak_types.widen_own_weights(graph, layer)
    for slot in range(record.own.num_inputs):
        wiring.connect(record, slot, record.input(slot))
    if graph.implicit:
        batch_axis.shift(record, layer, method)
    if method == "add_shape" and graph.narrows_int64:
        _narrow_output(record)
    if method == "add_identity":
        tensor_types.infer(graph, record.input(0))


def _narrow_output(record: LayerRecord) -> None:
    graph = record.graph
    graph.add_helper("add_cast", record.own.get_output(0), graph.library.trt.DataType.INT32)
    record.stand_in = graph.helpers[-1]
    report.hit(_OWNER, "add_shape")


def _override_listing(shim: Shim) -> None:
    library = shim.library

    def count(self: Any) -> Any:
        return library.own(self).num_layers - len(graph_of(library, self).helpers)

    def get_layer(self: Any, index: int) -> Any:
        graph = graph_of(library, self)
        for helper in graph.helpers:
            index += helper <= index
        layer = graph.own.get_layer(index)
        if layer is not None:
            graph.tag_layer(layer, index)
        return layer

    def __getitem__(self: Any, index: int) -> Any:
        return get_layer(self, range(count(self))[index])

    def get_input(self: Any, index: int) -> Any:
        return graph_of(library, self).tag(library.own(self).get_input(index))

    def get_output(self: Any, index: int) -> Any:
        return graph_of(library, self).tag(library.own(self).get_output(index))

    shim.override_all(_OWNER, get_layer, __getitem__, get_input, get_output)
    shim.override(_OWNER, "num_layers", property(count))
    shim.override(_OWNER, "__len__", count)


def _override_edits(shim: Shim) -> None:
    library = shim.library

    def editing(name: str) -> Callable[..., Any]:
        def edit(self: Any, tensor: Any) -> Any:
            graph = graph_of(library, self)
            graph.note_edit()
            if name == "mark_output":
                tensor_types.before_marking(graph, tensor)
            elif name == "unmark_output":
                tensor_types.before_unmarking(graph, tensor)
            return getattr(library.own(self), name)(tensor)

        return edit

    for name in _EDITS:
        if library.has(f"{_OWNER}.{name}"):
            shim.override(_OWNER, name, editing(name))
