"""The type of a tensor as the script sees it, which becomes a binding's once that is marked.

TensorRT 10 keeps an assigned type for good. TensorRT 8 inferred types on demand, layer by layer up
to the tensor asked about, and overwrote those of unmarked tensors. Only a conversion inferred half.
"""

from __future__ import annotations

from typing import cast

from trtcompat.backends.native import Member, Tensor
from trtcompat.builder.typing_mode import is_strongly_typed
from trtcompat.shim import eras
from trtcompat.shim.records import LayerRecord, NetworkRecord


def read(net: NetworkRecord, tensor: Tensor) -> Member:
    infer(net, tensor)
    unpatched, types = net.library.unpatched(tensor), net.library.trt.DataType
    dtype = unpatched.dtype
    if unpatched.is_network_input or unpatched.is_network_output:
        dtype = net.tensor_types.get(unpatched.name, dtype)
    elif _infers_on_demand(net):
        dtype = net.tensor_types.get(unpatched.name, _inferred_type(net, unpatched))
    return types.INT32 if net.narrows_int64 and dtype == types.INT64 else dtype


def infer(net: NetworkRecord, tensor: Tensor) -> None:
    """Call where TensorRT 8 needed the tensor's type or shape."""
    if not _infers_on_demand(net):
        return
    due = range(net.inferred_layers, net.producer_of(net.library.unpatched(tensor).name) + 1)
    if not due:
        return
    net.inferred_layers = due.stop
    overwritten = {name for name in net.tensor_types if net.producer_of(name) in due}
    if overwritten:
        for name in overwritten.difference(output.name for output in net.outputs()):
            del net.tensor_types[name]


def assign(net: NetworkRecord, tensor: Tensor, dtype: Member) -> None:
    if net.library.can.strongly_typed or _may_infer_half(net):
        net.tensor_types[net.library.unpatched(tensor).name] = dtype


def before_marking(net: NetworkRecord, tensor: Tensor) -> None:
    unpatched = net.library.unpatched(tensor)
    is_inner = not (unpatched.is_network_input or unpatched.is_network_output)
    if is_inner and (_infers_on_demand(net) or _may_infer_half(net)):
        dtype = _inferred_type(net, unpatched)
        if dtype != unpatched.dtype and unpatched.name not in net.tensor_types:
            net.tensor_types[unpatched.name] = dtype
            if not net.library.can.strongly_typed:
                unpatched.dtype = dtype


def before_unmarking(net: NetworkRecord, tensor: Tensor) -> None:
    """The type that a model declares for an output was an assigned one."""
    unpatched = net.library.unpatched(tensor)
    if _infers_on_demand(net) and unpatched.is_network_output and unpatched.dtype.name == "HALF":
        net.tensor_types.setdefault(unpatched.name, unpatched.dtype)
    net.outdate_types()


def before_converting(layer: LayerRecord) -> None:
    """Making an identity layer give half or float did not change its tensor's type at once."""
    net, types = layer.net, layer.net.library.trt.DataType
    output = net.library.unpatched(layer.unpatched.get_output(0))
    stays_half = output.is_network_output and output.dtype == types.HALF
    net.tensor_types.setdefault(output.name, types.HALF if stays_half else types.FLOAT)
    net.outdate_types(layer.index)


def _infers_on_demand(net: NetworkRecord) -> bool:
    return net.mixes_types and eras.has_bindings(net.era)


def _may_infer_half(net: NetworkRecord) -> bool:
    """Whether a script for 8 has a weakly typed network of TensorRT 10."""
    is_newer = eras.has_bindings(net.era) and not net.library.can.bindings
    return is_newer and not is_strongly_typed(net.library, net.network)


def _inferred_type(net: NetworkRecord, unpatched: Tensor) -> Member:
    types = net.library.trt.DataType
    if unpatched.dtype != types.HALF:
        return unpatched.dtype
    index = net.producer_of(unpatched.name)
    layer, record = net.own_layer(index), net.layers.get(index)
    kind, is_set = layer.type.name, record is not None and record.output_types
    converts = kind == "IDENTITY" and (
        layer.output_type_is_set(0) if _may_infer_half(net) else is_set
    )
    return cast(Member, types.HALF if kind == "CAST" or converts else types.FLOAT)
