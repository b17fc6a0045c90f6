"""Layers that TensorRT 8.5.3 refuses to build, and later releases may not."""

from __future__ import annotations

from typing import Any, Callable

from trtcompat.testing.trt.emitting import INTEGERS, Value


def _lacks_axes(count: int) -> Callable[..., bool]:
    return lambda layer, x, *_: x.rank + layer.network.implicit_batch < count


def _has_another_fill_type(layer: Any, x: Value, *others: Value | None) -> bool:
    fills = filter(None, others[3:4])
    return any((fill.element_type in INTEGERS) != (x.element_type in INTEGERS) for fill in fills)


#: The kind of layer, the reason, and a test that takes the layer and its inputs.
OLD_LIMITS: list[tuple[str, str, Callable[..., object]]] = [
    ("FULLY_CONNECTED", "At least 4 dimensions are required for input.", _lacks_axes(4)),
    ("PADDING", "At least 4 dimensions are required for input.", _lacks_axes(4)),
    ("SOFTMAX", "At least 2 dimensions are required for input.", _lacks_axes(2)),
    ("SLICE", "The fill value must have the input's kind of type.", _has_another_fill_type),
    ("RESIZE", "It takes no integers.", lambda layer, x, *_: x.element_type in INTEGERS),
    (
        "ELEMENTWISE",
        "POW takes no integers.",
        lambda layer, x, *_: layer.op == "POW" and x.element_type in INTEGERS,
    ),
    (
        "GATHER",
        "Only GatherMode.DEFAULT is supported with implicit batch.",
        lambda layer, *_: layer.mode != "DEFAULT" and layer.network.implicit_batch,
    ),
    (
        "GATHER",
        "num_elementwise_dims must be 0 for GatherMode.ELEMENT.",
        lambda layer, *_: layer.mode == "ELEMENT" and layer.num_elementwise_dims,
    ),
    (
        "SCALE",
        "Two or three axes must follow the channels.",
        lambda layer, x: layer.mode != "UNIFORM" and x.rank - layer.channel_axis not in (3, 4),
    ),
]
