"""Implicit batch, on a TensorRT that has only explicit batch.

Every tensor gets an axis 0 that the script does not see. Its length is -1 where the tensor
depends on an input, and 1 where it comes from constants alone, which most layers then broadcast.
Each axis, mask, permutation and shape is shifted on its way in, and back on its way out.
"""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from trtcompat.dtypes import numpy_dtype
from trtcompat.errors import BuildError
from trtcompat.shim.building.records import GRAPHS, LAYERS, Graph, LayerRecord, graph_of
from trtcompat.shim.core import Shim

_EXPLICIT_CURE = (
    "Create the network with the flag EXPLICIT_BATCH or, if the script is for a TensorRT without "
    "implicit batch, run it with --written-for 10."
)

#: The methods that implicit batch allowed, each with the properties that its arguments set.
_METHODS: dict[str, tuple[str, ...]] = {
    "add_activation": (),
    "add_cast": (),
    "add_concatenation": (),
    "add_constant": ("shape",),
    "add_convolution_nd": (),
    "add_deconvolution_nd": (),
    "add_elementwise": (),
    "add_gather": ("axis", "num_elementwise_dims"),
    "add_gather_v2": ("axis", "num_elementwise_dims"),
    "add_identity": (),
    "add_input": (),
    "add_lrn": (),
    "add_matrix_multiply": (),
    "add_padding_nd": (),
    "add_parametric_relu": (),
    "add_plugin_v2": (),
    "add_pooling_nd": (),
    "add_ragged_softmax": (),
    "add_reduce": ("axes",),
    "add_resize": (),
    "add_scale": (),
    "add_scale_nd": ("channel_axis",),
    "add_select": (),
    "add_shuffle": (),
    "add_slice": ("start", "stride", "shape"),
    "add_softmax": (),
    "add_topk": ("axes",),
    "add_unary": (),
}
_NOT_BROADCASTING = frozenset({"CONCATENATION", "PLUGIN_V2", "RAGGED_SOFTMAX"})
#: Their further inputs hold shapes or weights, which must not have a batch axis.
_ONE_INPUT = frozenset({"CONVOLUTION", "DECONVOLUTION", "RESIZE", "SHUFFLE", "SLICE", "TOPK"})


def arguments_for(
    method: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments for a method of the network. Raises for what implicit batch did not allow."""
    if method not in _METHODS:
        raise BuildError(f"{method} needs a network with explicit batch. {_EXPLICIT_CURE}")
    if method == "add_input":
        return _input_arguments(*args, **kwargs), {}
    if method == "add_gather_v2" and _gather_mode(*args, **kwargs) != "DEFAULT":
        raise BuildError(f"This mode of gathering needs explicit batch. {_EXPLICIT_CURE}")
    return args, kwargs


def _gather_mode(input: Any, indices: Any, mode: Any) -> Any:
    return mode.name


def _input_arguments(name: str, dtype: Any, shape: Sequence[int]) -> tuple[Any, ...]:
    if -1 in tuple(shape):
        raise BuildError(f"The dynamic shape of {name!r} needs explicit batch. {_EXPLICIT_CURE}")
    return name, dtype, (-1, *shape)


def check_input(layer: LayerRecord, slot: int) -> None:
    if slot > 0 and layer.own.type.name in _ONE_INPUT:
        raise BuildError(
            f"Input {slot} of {layer.own.name!r} needs explicit batch. {_EXPLICIT_CURE}"
        )


def shift(record: LayerRecord, layer: Any, method: str) -> None:
    """Move a new layer's settings past the batch axis."""
    own = record.graph.library.own(layer)
    for name in _METHODS[method]:
        setattr(layer, name, getattr(own, name))
    if method in ("add_concatenation", "add_softmax"):
        # The third axis from the end, but never the batch.
        axis = max(len(record.graph.shape_of(record.input(0))) - 3, 1)
        setattr(own, *(("axes", 1 << axis) if method == "add_softmax" else ("axis", axis)))


def repeated_for(layer: LayerRecord, tensor: Any) -> Any:
    """A constant, repeated for each item of the batch if the layer does not broadcast it."""
    graph = layer.graph
    if layer.own.type.name not in _NOT_BROADCASTING or not graph.own.num_inputs:
        return tensor
    batch, *item = graph.shape_of(tensor)
    if batch == -1:
        return tensor
    rank = len(item) + 1
    repeat = graph.add_helper("add_slice", tensor, [0] * rank, [1, *item], [0] + [1] * len(item))
    repeat.set_input(2, _batch_and(graph, graph.own.get_input(0), item))
    return repeat.get_output(0)


def _batch_and(graph: Graph, tensor: Any, item: Sequence[int]) -> Any:
    """A shape tensor that holds the batch size of `tensor`, and then `item`."""
    shape = graph.add_helper("add_shape", tensor).get_output(0)
    batch = graph.add_helper("add_slice", shape, (0,), (1,), (1,)).get_output(0)
    if not len(item):
        return batch
    sizes = np.array(tuple(item), numpy_dtype(graph.library.own(shape).dtype))
    rest = graph.add_helper("add_constant", sizes.shape, sizes).get_output(0)
    return graph.add_helper("add_concatenation", [batch, rest]).get_output(0)


class _Shift(NamedTuple):
    """How a property's value changes between the script and TensorRT."""

    add_batch: Callable[[Any], Any]
    drop_batch: Callable[[Any], Any]


def _dims_after(first: int) -> _Shift:
    def drop(dims: Any) -> Any:
        is_set = dims is not None and dims.__len__() > 0  # `len` raises where the rank is -1
        return type(dims)(list(dims)[1:]) if is_set else dims

    return _Shift(lambda dims: (first, *dims), drop)


_AXIS = _Shift(lambda axis: axis + 1 if axis >= 0 else axis, lambda axis: max(axis - 1, 0))
_MASK = _Shift(lambda mask: mask << 1, lambda mask: mask >> 1)
# A Permutation always has 8 entries, of which TensorRT reads as many as the tensor has axes.
_PERMUTATION = _Shift(
    lambda order: [0, *(axis + 1 for axis in order)][:8],
    lambda order: type(order)([max(axis - 1, 0) for axis in list(order)[1:]]),
)
_SHIFTS = {
    ("IConcatenationLayer", "axis"): _AXIS,
    ("IConstantLayer", "shape"): _dims_after(1),
    ("IGatherLayer", "axis"): _AXIS,
    ("IGatherLayer", "num_elementwise_dims"): _AXIS,
    ("IReduceLayer", "axes"): _MASK,
    ("IResizeLayer", "scales"): _dims_after(1),
    ("IScaleLayer", "channel_axis"): _AXIS,
    ("IShuffleLayer", "first_transpose"): _PERMUTATION,
    ("IShuffleLayer", "reshape_dims"): _dims_after(0),
    ("IShuffleLayer", "second_transpose"): _PERMUTATION,
    # The batch is reshaped with a 0, and no tensor of an implicit-batch network can be empty.
    ("IShuffleLayer", "zero_is_placeholder"): _Shift(lambda _: True, bool),
    ("ISliceLayer", "start"): _dims_after(0),
    ("ISliceLayer", "stride"): _dims_after(1),
    ("ISoftMaxLayer", "axes"): _MASK,
    ("ITopKLayer", "axes"): _MASK,
}
#: The input through which a layer takes its output's shape, which now depends on the batch size.
_SHAPE_INPUTS = {"IResizeLayer": 1, "ISliceLayer": 2}


def install(shim: Shim) -> None:
    if shim.wants("Builder", "create_network"):
        shim.once(_override_properties)
        shim.once(_override_queries)


def _override_properties(shim: Shim) -> None:
    for (owner, name), how in _SHIFTS.items():
        if shim.library.has(f"{owner}.{name}"):
            shim.override(owner, name, _shifted(shim, name, how))
    for owner, slot in _SHAPE_INPUTS.items():
        if shim.library.has(f"{owner}.shape"):
            shim.override(owner, "shape", _output_shape(shim, slot))


def _implicit_record(layer: Any) -> LayerRecord | None:
    record = LAYERS.get(layer)
    return record if record is not None and record.graph.implicit else None


def _shifted(shim: Shim, name: str, how: _Shift) -> property:
    own = shim.library.own

    def get(layer: Any) -> Any:
        value = getattr(own(layer), name)
        return value if _implicit_record(layer) is None else how.drop_batch(value)

    def set(layer: Any, value: Any) -> None:
        record = _implicit_record(layer)
        if record is not None and name == "scales" and "shape" in record.assigned:
            # The input that holds the shape cannot be taken off again, and it wins over scales.
            layer.shape = [int(n * scale) for n, scale in zip(layer.get_input(0).shape, value)]
        else:
            setattr(own(layer), name, value if record is None else how.add_batch(value))

    return property(get, set)


def _output_shape(shim: Shim, slot: int) -> property:
    own = shim.library.own

    def get(layer: Any) -> Any:
        record = _implicit_record(layer)
        if record is None or "shape" not in record.assigned:
            return own(layer).shape
        return shim.trt.Dims(record.assigned["shape"])

    def set(layer: Any, shape: Sequence[int]) -> None:
        record = _implicit_record(layer)
        if record is None:
            own(layer).shape = shape
            return
        record.assigned["shape"] = item = tuple(shape)
        own(layer).set_input(slot, _batch_and(record.graph, own(layer).get_input(0), item))

    return property(get, set)


def _override_queries(shim: Shim) -> None:
    library = shim.library

    def has_implicit_batch_dimension(network: Any) -> Any:
        natively = library.can.bindings and library.own(network).has_implicit_batch_dimension
        return graph_of(library, network).implicit or natively

    def is_broadcast(tensor: Any) -> bool:
        graph = GRAPHS.get(tensor)
        return graph is not None and graph.implicit and graph.shape_of(tensor)[0] == 1

    def set_broadcast(tensor: Any, wanted: bool) -> None:
        if wanted != is_broadcast(tensor):
            raise BuildError(
                f"trtcompat cannot share the input {tensor.name!r} between the items of a batch. "
                "Pass it once for each item, or make it a constant."
            )

    name = "has_implicit_batch_dimension"
    shim.override("INetworkDefinition", name, property(has_implicit_batch_dimension))
    if not library.can.bindings:
        shim.override("ITensor", "broadcast_across_batch", property(is_broadcast, set_broadcast))
