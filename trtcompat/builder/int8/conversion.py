"""Putting Q/DQ pairs into a live network, where TensorRT turns them into INT8 kernels.

That is per tensor for data and per output channel for weights, and never on a bias.
"""

from __future__ import annotations

import math
from typing import Any, Callable, Container, Mapping

import numpy as np

from trtcompat.backends.library import Library
from trtcompat.builder.convolutions import add_product_twin, add_twin, is_fully_connected, reshaped
from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.flow import live_layers
from trtcompat.builder.int8.qdq import INT8_MAX, through_int8
from trtcompat.builder.int8.sites import Product, Read, Sites
from trtcompat.builder.io_types import replace_outputs
from trtcompat.dtypes import numpy_dtype
from trtcompat.errors import BuildError

_MOST_NAMED = 8


def is_early_rtx(library: Library) -> bool:
    """Whether this is a TensorRT-RTX that runs only matrix products in INT8."""
    release = tuple(map(int, library.version.split(".")[:2]))
    return library.name == "tensorrt_rtx" and release < (1, 7)


def explain_int8_failure(editor: NetworkEditor) -> list[str]:
    """For a build that failed: what the network needs and an early TensorRT-RTX lacks."""
    layers = live_layers(editor) if is_early_rtx(editor.library) else []
    dequantized = {layer.outputs[0] for layer in layers if layer.kind == "DEQUANTIZE"}
    read = {tensor for layer in layers for tensor in layer.inputs}
    inputs = [editor.unpatched(tensor) for tensor in editor.inputs() if tensor in read]
    lacking = {
        "inputs": [view.name for view in inputs if view.dtype == editor.types.INT8],
        "convolutions": [
            layer.name
            for layer in layers
            if layer.kind.endswith("CONVOLUTION") and layer.inputs[0] in dequantized
        ],
    }
    return [
        f"{editor.library} has no INT8 {kind}, such as {names[0]!r}. Upgrade to TensorRT-RTX 1.7."
        for kind, names in lacking.items()
        if names
    ]


def find_scale(scales: Mapping[str, float], names: list[str]) -> float | None:
    """The scale under the first of a tensor's names that has one, if it is usable."""
    scale = next((scales[name] for name in names if name in scales), 0)
    return scale if 0 < scale < math.inf else None


def require_a_scale(sites: Sites, scales: Mapping[str, float]) -> None:
    """Calibration that leaves every layer in floating point is a mistake."""
    names = [sites.names(product.data.tensor) for product in sites.products]
    if names and not any(find_scale(scales, options) for options in names):
        raise BuildError(
            f"The calibration has no usable scale for any layer, such as for {names[0][0]!r}. "
            "Either the cache is another model's, so delete it and calibrate again, or the batches "
            "were all zeros."
        )


def convert_to_int8(
    editor: NetworkEditor,
    scales: Mapping[str, float],
    pinned: Container[str],
    notify: Callable[[str], None],
) -> bool:
    """Rewire the network, and say whether any of it is now INT8. Pinned layers stay as they are."""
    sites = Sites(editor)

    def scale_of(read: Read) -> float | None:
        return find_scale(scales, sites.names(read.tensor))

    wanted = [product for product in sites.products if product.data.layer.name not in pinned]
    products = [product for product in wanted if scale_of(product.data)]
    unscaled = [sites.names(p.data.tensor)[0] for p in wanted if not scale_of(p.data)]
    if unscaled:
        names = list(dict.fromkeys(unscaled))
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        notify(
            f"There is no usable INT8 scale for {names[:_MOST_NAMED]}{more}, so the layers that "
            "read them are not INT8. If a cache is older than the model, calibrate again."
        )
    if sites.spared:
        notify(
            f"{len(sites.spared)} layer(s), from {sites.spared[0].name!r} on, are not INT8, since "
            "INT8 spoils the answers of transformer layers, positions and coordinates. Ask for "
            "FP16 to speed a transformer up, or export it with Q/DQ nodes."
        )
    shortcuts = [read for read in sites.shortcuts(products) if read.layer.name not in pinned]
    reads = [*(product.data for product in products), *shortcuts]
    _rewire(editor, sites, products, {read: scale for read in reads if (scale := scale_of(read))})
    return bool(products)


def _rewire(
    editor: NetworkEditor, sites: Sites, products: list[Product], scales: Mapping[Read, float]
) -> None:
    # All read first, since TensorRT infers the types and shapes again after each edit.
    dtypes = {read: editor.unpatched(read.tensor).dtype for read in scales}
    by_read = {product.data: product for product in products}
    ranks = {read: _rank_as_matrix(editor, product) for read, product in by_read.items()}
    twins: dict[Any, Any] = {}
    for layer in sites.layers:
        inputs = [twins.get(tensor, tensor) for tensor in layer.inputs]
        for read in (Read(layer, slot) for slot in range(len(inputs))):
            if read not in scales:
                continue
            data, dtype, rank = inputs[read.slot], dtypes[read], ranks.get(read)
            data = reshaped(editor, data, (0,) * rank) if rank else data
            inputs[read.slot] = data = through_int8(editor, data, dtype, scales[read])
            product = by_read.get(read)
            if product is not None and product.weights_tensor is not None:
                inputs[1 - read.slot] = _quantized_weights(editor, product, dtype)
            elif product is not None:
                twins[layer.outputs[0]] = _twin(editor, product, data, dtype, rank)
        for slot, tensor in enumerate(inputs):
            if tensor is not layer.inputs[slot] and twins.keys().isdisjoint(layer.outputs):
                editor.set_input(layer, slot, tensor)
    replace_outputs(editor, twins)


def _rank_as_matrix(editor: NetworkEditor, product: Product) -> int | None:
    """For a convolution that is a matrix product, which RTX 1.4 runs in INT8 only as such."""
    is_held = product.weights_tensor is None
    if is_held and editor.strongly_typed and is_fully_connected(editor, product.data.layer):
        return len(editor.unpatched(product.data.tensor).shape) - 2
    return None


def _twin(editor: NetworkEditor, product: Product, data: Any, dtype: Any, rank: int | None) -> Any:
    layer = product.data.layer
    if rank is None:
        return add_twin(editor, layer, data, _quantized_weights(editor, product, dtype))
    matrix = product.weights.reshape(*[1] * (rank - 2), *product.weights.shape[:2])
    product = product._replace(weights=matrix, channel_axis=rank - 2)
    return add_product_twin(editor, layer, data, _quantized_weights(editor, product, dtype), rank)


def _quantized_weights(editor: NetworkEditor, product: Product, dtype: Any) -> Any:
    values, tensor = product.weights, product.weights_tensor
    if tensor is None:
        tensor = editor.constant(np.ascontiguousarray(values, numpy_dtype(dtype)))
    others = tuple(axis for axis in range(values.ndim) if axis != product.channel_axis)
    largest = np.maximum(values.max(axis=others), -values.min(axis=others)).astype(np.float32)
    return through_int8(editor, tensor, dtype, largest / INT8_MAX, product.channel_axis)
