"""`PaddingMode.CAFFE_ROUND_DOWN` and `CAFFE_ROUND_UP`, as explicit padding that gives their sizes.

They used `pre_padding` on both sides, and a pooling window had to start inside the image.
"""

from __future__ import annotations

import contextlib
from typing import Iterator

from trtcompat.backends.native import Layer, Member
from trtcompat.shim.core import Shim
from trtcompat.shim.records import LayerRecord

#: In `LayerRecord.assigned`, while the mode is one of the two.
_MODE, _POST_PADDING = "padding_mode", "post_padding"
_NUMBERS = {"CAFFE_ROUND_DOWN": 4, "CAFFE_ROUND_UP": 5}


def apply(shim: Shim) -> None:
    if not all(
        shim.wants("PaddingMode", name) and shim.lacks("PaddingMode", name) for name in _NUMBERS
    ):
        return

    def get_mode(layer: Layer) -> object:
        record, mode = shim.records.layers.get(layer), shim.unpatched(layer).padding_mode
        return mode if record is None else record.assigned.get(_MODE, mode)

    def set_mode(layer: Layer, mode: Member) -> None:
        if mode.name in _NUMBERS:
            shim.records.layers.of(layer).assigned[_MODE] = mode
            mode = shim.patched.PaddingMode.EXPLICIT_ROUND_DOWN
        elif record := shim.records.layers.get(layer):
            record.assigned.pop(_MODE, None)
        shim.unpatched(layer).padding_mode = mode

    for name, number in _NUMBERS.items():
        shim.restore_member("PaddingMode", name, number)
    for owner in ("IConvolutionLayer", "IDeconvolutionLayer", "IPoolingLayer"):
        shim.override(owner, _MODE, property(get_mode, set_mode))


@contextlib.contextmanager
def following(record: LayerRecord, layer: Layer) -> Iterator[None]:
    """Around an assignment, which sees the script's padding and may call for another."""
    unpatched = record.net.library.unpatched(layer)
    if _POST_PADDING in record.assigned:
        unpatched.post_padding = record.assigned.pop(_POST_PADDING)
    try:
        yield
    finally:
        if _MODE in record.assigned:
            record.assigned.setdefault(_POST_PADDING, tuple(unpatched.post_padding))
            unpatched.post_padding = _padding_after(record, unpatched)


def _padding_after(record: LayerRecord, unpatched: Layer) -> list[int]:
    kind, before = record.unpatched.type.name, list(unpatched.pre_padding)
    if record.assigned[_MODE].name == "CAFFE_ROUND_DOWN" or kind == "DECONVOLUTION":
        return before
    after = [n + step - 1 for n, step in zip(before, unpatched.stride_nd)]
    if kind == "POOLING":
        return [min(n, size - 1) for n, size in zip(after, unpatched.window_size_nd)]
    return after
