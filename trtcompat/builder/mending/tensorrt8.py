"""Layers that computed something else on TensorRT 8.5.3 than they do now, with equal settings."""

from __future__ import annotations

from typing import Callable

import numpy as np

from trtcompat.builder.editor import Layer, NetworkEditor
from trtcompat.builder.mending.mender import Mender


def restore_old_meaning(editor: NetworkEditor, notify: Callable[[str], None]) -> None:
    def zero_point(mender: Mender, layer: Layer) -> None:
        """It had to be zero, but any other was ignored. Now it is refused, as one of INT8 is."""
        given = mender.constant_values(layer.inputs[2]) if layer.inputs[2:] else None
        if given is None or not (given.any() or layer.kind == "QUANTIZE"):
            return
        zeros = np.zeros(mender.shape(layer.inputs[2]), np.float32)
        editor.set_input(layer, 2, editor.constant(zeros))
        if given.any():
            notify(
                f"The zero point of {layer.name!r} is not zero. TensorRT 8 ignored it; so do we."
            )

    Mender(editor).apply({"QUANTIZE": zero_point, "DEQUANTIZE": zero_point})
