"""The type of a tensor as the script sees it, which becomes a binding's once that is marked.

TensorRT 10 keeps an assigned type for good. TensorRT 8 inferred types on demand, layer by layer up
to the tensor asked about, and overwrote those of unmarked tensors. Only a conversion inferred half.
"""

from __future__ import annotations

from typing import Any

from trtcompat.shim import eras
from trtcompat.shim.records import Graph, LayerRecord


def read(graph: Graph, tensor: Any) -> Any:
    infer(graph, tensor)
    own, types = graph.library.own(tensor), graph.library.trt.DataType
    dtype = own.dtype
    if own.is_network_input or own.is_network_output:
        dtype = graph.tensor_types.get(own.name, dtype)
    elif _infers_on_demand(graph):
        dtype = graph.tensor_types.get(own.name, _inferred_type(graph, own))
    return types.INT32 if graph.narrows_int64 and dtype == types.INT64 else dtype


def infer(graph: Graph, tensor: Any) -> None:
    """Call where TensorRT 8 needed the tensor's type or shape."""
    if not _infers_on_demand(graph):
        return
    due = range(graph.inferred_layers, graph.producer_of(graph.library.own(tensor).name) + 1)
    if not due:
        return
    graph.inferred_layers = due.stop
    overwritten = {name for name in graph.tensor_types if graph.producer_of(name) in due}
    if overwritten:
        for name in overwritten.difference(output.name for output in graph.outputs()):
            del graph.tensor_types[name]


def before_marking(graph: Graph, tensor: Any) -> None:
    own = graph.library.own(tensor)
    if _infers_on_demand(graph) and not (own.is_network_input or own.is_network_output):
        dtype = _inferred_type(graph, own)
        if dtype != own.dtype:
            graph.tensor_types.setdefault(own.name, dtype)


def before_unmarking(graph: Graph, tensor: Any) -> None:
    """The type that a model declares for an output was an assigned one."""
    own = graph.library.own(tensor)
    if _infers_on_demand(graph) and own.is_network_output and own.dtype.name == "HALF":
        graph.tensor_types.setdefault(own.name, own.dtype)
    graph.outdate_types()


def before_converting(layer: LayerRecord) -> None:
    """Making an identity layer give half or float did not change its tensor's type at once."""
    graph, types = layer.graph, layer.graph.library.trt.DataType
    output = graph.library.own(layer.own.get_output(0))
    stays_half = output.is_network_output and output.dtype == types.HALF
    graph.tensor_types.setdefault(output.name, types.HALF if stays_half else types.FLOAT)
    graph.outdate_types(layer.index)


def _infers_on_demand(graph: Graph) -> bool:
    return graph.mixes_types and eras.has_bindings(graph.era)


def _inferred_type(graph: Graph, own: Any) -> Any:
    types = graph.library.trt.DataType
    if own.dtype != types.HALF:
        return own.dtype
    index = graph.producer_of(own.name)
    kind, record = graph.own_layer(index).type.name, graph.layers.get(index)
    converts = kind == "IDENTITY" and record is not None and record.output_types
    return types.HALF if kind == "CAST" or converts else types.FLOAT
