"""Hiding the batch axis: each axis, mask, permutation and shape is shifted in, and back out."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

from trtcompat.backends.native import Layer, Network, Tensor
from trtcompat.errors import BuildError
from trtcompat.shim.core import Shim
from trtcompat.shim.features.implicit_batch.batch_axis import batch_and
from trtcompat.shim.features.layers import unset_dims
from trtcompat.shim.records import LayerRecord


class _Shift(NamedTuple):
    """How a property's value changes between the script and TensorRT."""

    add_batch: Callable[[Any], Any]
    drop_batch: Callable[[Any], Any]


def _dims_after(first: int) -> _Shift:
    def drop(dims: Any) -> object:
        is_set = dims is not None and dims.__len__() > 0  # `len` raises where the rank is -1
        return type(dims)(list(dims)[1:]) if is_set else dims

    return _Shift(lambda dims: (first, *dims), drop)


_AXIS = _Shift(lambda axis: axis + 1 if axis >= 0 else axis, lambda axis: max(axis - 1, 0))
_MASK = _Shift(lambda mask: mask << 1, lambda mask: mask >> 1)
# A Permutation always has 8 entries, of which TensorRT reads as many as the tensor has axes.
_PERMUTATION = _Shift(
    lambda order: [0, *(axis + 1 for axis in order)][:8],
    lambda order: type(order)([*(max(axis - 1, 0) for axis in list(order)[1:]), 7]),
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


def apply(shim: Shim) -> None:
    _override_queries(shim)
    for (owner, name), how in _SHIFTS.items():
        if shim.library.has(f"{owner}.{name}"):
            shim.override(owner, name, _shifted(shim, name, how))
    for owner, slot in _SHAPE_INPUTS.items():
        if shim.library.has(f"{owner}.shape"):
            shim.override(owner, "shape", _output_shape(shim, slot))


def _implicit_record(shim: Shim, layer: Layer) -> LayerRecord | None:
    record = shim.records.layers.get(layer)
    return record if record is not None and record.net.implicit else None


def _shifted(shim: Shim, name: str, how: _Shift) -> property:
    unpatched = shim.unpatched

    def get(layer: Layer) -> object:
        value = unset_dims.read(shim, layer, name)
        return value if _implicit_record(shim, layer) is None else how.drop_batch(value)

    def set(layer: Layer, value: Any) -> None:
        record = _implicit_record(shim, layer)
        if record is not None and name == "scales" and "shape" in record.assigned:
            # The input that holds the shape cannot be taken off again, and it wins over scales.
            layer.shape = [int(n * scale) for n, scale in zip(layer.get_input(0).shape, value)]
        else:
            setattr(unpatched(layer), name, value if record is None else how.add_batch(value))

    return property(get, set)


def _output_shape(shim: Shim, slot: int) -> property:
    unpatched = shim.unpatched

    def get(layer: Layer) -> object:
        record = _implicit_record(shim, layer)
        if record is not None and "shape" in record.assigned:
            return shim.patched.Dims(record.assigned["shape"])
        is_unset = record is not None and slot == 1 and not unpatched(layer).scales
        return layer.get_input(0).shape if is_unset else unset_dims.read(shim, layer, "shape")

    def set(layer: Layer, shape: Sequence[int]) -> None:
        record = _implicit_record(shim, layer)
        if record is None:
            unpatched(layer).shape = shape
            return
        record.assigned["shape"] = item = tuple(shape)
        unpatched(layer).set_input(slot, batch_and(record.net, unpatched(layer).get_input(0), item))

    return property(get, set)


def _override_queries(shim: Shim) -> None:
    library = shim.library

    def has_implicit_batch_dimension(network: Network) -> object:
        natively = (
            library.can.implicit_batch and library.unpatched(network).has_implicit_batch_dimension
        )
        return shim.records.networks.of(network).implicit or natively

    def is_broadcast(tensor: Tensor) -> bool:
        net = shim.records.homes.get(tensor)
        return net is not None and net.implicit and net.shape_of(tensor)[0] == 1

    def set_broadcast(tensor: Tensor, wanted: bool) -> None:
        if wanted != is_broadcast(tensor):
            raise BuildError(
                f"trtcompat cannot share the input {tensor.name!r} between the items of a batch. "
                "Pass it once for each item, or make it a constant."
            )

    def num_inputs(layer: Layer) -> int:
        record = _implicit_record(shim, layer)
        takes_shape = record is not None and "shape" in record.assigned
        return 1 if takes_shape else library.unpatched(layer).num_inputs

    shim.override("ILayer", "num_inputs", property(num_inputs))
    name = "has_implicit_batch_dimension"
    shim.override("INetworkDefinition", name, property(has_implicit_batch_dimension))
    if not library.can.implicit_batch:
        shim.override("ITensor", "broadcast_across_batch", property(is_broadcast, set_broadcast))
