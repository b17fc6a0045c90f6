"""Strong typing: every network has it from TensorRT 11, and on 10.x one that asks for it."""

from __future__ import annotations

from typing import Any

from trtcompat.backends.library import Library


def is_strongly_typed(library: Library, network: Any) -> bool:
    if library.can.strongly_typed or not library.has(
        "NetworkDefinitionCreationFlag.STRONGLY_TYPED"
    ):
        return library.can.strongly_typed
    flag = library.trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED
    return bool(library.own(network).get_flag(flag))
