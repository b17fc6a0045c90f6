"""The order in which TensorRT 8 listed an engine's outputs."""

from __future__ import annotations

from typing import Any

from trtcompat.builder.editor import NetworkEditor


def outputs_in_old_order(editor: NetworkEditor) -> list[Any]:
    """In the order in which their layers were added. Later versions keep the order of marking."""
    created = [tensor for layer in editor.layers() for tensor in layer.outputs]
    positions = {tensor: position for position, tensor in enumerate(created)}
    return sorted(editor.outputs(), key=lambda tensor: positions.get(tensor, -1))
