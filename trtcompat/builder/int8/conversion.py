"""Putting Q/DQ pairs into a live network, where TensorRT turns them into INT8 kernels.

That is per tensor for data and per output channel for weights, and never on a bias.
"""

from __future__ import annotations

import math
from typing import Any, Callable, Container, Mapping

import numpy as np

from trtcompat.builder.convolutions import add_twin
from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.int8.qdq import INT8_MAX, through_int8
from trtcompat.builder.int8.sites import Product, Read, Sites
from trtcompat.builder.io_types import replace_outputs
from trtcompat.dtypes import numpy_dtype
from trtcompat.errors import BuildError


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
        notify(
            f"There is no usable INT8 scale for {list(dict.fromkeys(unscaled))}, so the layers "
            "that read them are not INT8. If a cache is older than the model, delete it and "
            "calibrate again."
        )
    shortcuts = [read for read in sites.shortcuts(products) if read.layer.name not in pinned]
    reads = [*(product.data for product in products), *shortcuts]
    _rewire(editor, sites, products, {read: scale for read in reads if (scale := scale_of(read))})
    return bool(products)


def _rewire(
    editor: NetworkEditor, sites: Sites, products: list[Product], scales: Mapping[Read, float]
) -> None:
    by_layer = {product.data.layer: product for product in products}
    dtypes = {read: editor.own(read.tensor).dtype for read in scales}
    twins: dict[Any, Any] = {}
    for layer in sites.layers:
        inputs = [twins.get(tensor, tensor) for tensor in layer.inputs]
        for slot, tensor in enumerate(inputs):
            read = Read(layer, slot)
            if read in scales:
                inputs[slot] = through_int8(editor, tensor, dtypes[read], scales[read])
        product = by_layer.get(layer)
        if product is not None:
            weights = _quantized_weights(editor, product, dtypes[product.data])
            if product.weights_tensor is None:
                twins[layer.outputs[0]] = add_twin(editor, layer, inputs[0], weights)
                continue
            inputs[1 - product.data.slot] = weights
        for slot, tensor in enumerate(inputs):
            if tensor is not layer.inputs[slot]:
                editor.set_input(layer, slot, tensor)
    replace_outputs(editor, twins)


def _quantized_weights(editor: NetworkEditor, product: Product, dtype: Any) -> Any:
    values, tensor = product.weights, product.weights_tensor
    if tensor is None:
        values = np.ascontiguousarray(values, numpy_dtype(dtype))
        tensor = editor.own(editor.network.add_constant(values.shape, values)).get_output(0)
    others = tuple(axis for axis in range(values.ndim) if axis != product.channel_axis)
    largest = np.maximum(values.max(axis=others), -values.min(axis=others)).astype(np.float32)
    return through_int8(editor, tensor, dtype, largest / INT8_MAX, product.channel_axis)
