"""Layers that computed something else on TensorRT 8.5.3 than they do now, with equal settings."""

from __future__ import annotations

import re
from typing import Callable

import numpy as np

from trtcompat.builder.editor import Layer, NetworkEditor
from trtcompat.builder.mending.mender import Mender
from trtcompat.errors import BuildError

_PAST_ANY_END = 2**30


def restore_old_meaning(editor: NetworkEditor, notify: Callable[[str], None]) -> None:
    def quantize(mender: Mender, layer: Layer) -> None:
        if _has_zero_point(mender, layer):
            editor.set_input(
                layer, 2, editor.constant(np.zeros(mender.shape(layer.inputs[2]), "f"))
            )
            notify(
                f"The zero point of {layer.name!r} is not zero. TensorRT 8 ignored it; so do we."
            )

    def grid_sample(mender: Mender, layer: Layer) -> None:
        if mender.settings(layer).interpolation_mode.name == "CUBIC":
            notify(
                f"{layer.name!r} samples cubically, which TensorRT 8.5.3 computed wrongly. Expect "
                "the values of ONNX's GridSample, and not the old ones."
            )

    def einsum(mender: Mender, layer: Layer) -> None:
        if re.search(r"(\w)[\w ]*\1", mender.settings(layer).equation.partition("->")[0]):
            notify(
                f"{layer.name!r} takes a diagonal, which TensorRT 8.5.3 computed wrongly. Expect "
                "the values of NumPy's einsum, and not the old ones."
            )

    edits = {"QUANTIZE": quantize, "DEQUANTIZE": _dequantize}
    edits.update(GRID_SAMPLE=grid_sample, EINSUM=einsum)
    Mender(editor).apply({**edits, "IDENTITY": _to_bytes} if editor.strongly_typed else edits)


def zero_negative_indices(editor: NetworkEditor) -> None:
    """With implicit batch they gathered zeros. Now they count from the end."""

    def gather(mender: Mender, layer: Layer) -> None:
        known, indices = mender.constant_values(layer.inputs[1]), mender.input(layer, 1)
        if known is None or (known < 0).any():
            editor.set_input(layer, 1, mender.ops.where(indices < 0, _PAST_ANY_END, indices).handle)

    Mender(editor).apply({"GATHER": gather})


def _to_bytes(mender: Mender, layer: Layer) -> None:
    """An identity layer could convert to uint8. Now only a cast may give that, as an output."""
    cast = mender.producers.get(layer.inputs[0])
    if cast is not None and cast.kind == "CAST" and mender.input(layer).dtype == np.uint8:
        mender.replace(layer, cast.native, mender.input(layer))
        mender.editor.set_input(layer, 0, cast.inputs[0])  # even an unused uint8 tensor is refused


def _dequantize(mender: Mender, layer: Layer) -> None:
    if _has_zero_point(mender, layer):
        raise BuildError(
            f"The layer {layer.name!r} has a zero point that is not zero. TensorRT cannot "
            "dequantize with one, and 8.5.3 gave meaningless values. Drop that input, and subtract "
            "zero point * scale from the result."
        )


def _has_zero_point(mender: Mender, layer: Layer) -> bool:
    values = mender.constant_values(layer.inputs[2]) if layer.inputs[2:] else None
    return values is not None and bool(values.any())
