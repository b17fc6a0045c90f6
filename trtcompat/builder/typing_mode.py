"""Strong typing: every network has it from TensorRT 11, and on 10.x one that asks for it."""

from __future__ import annotations

from typing import Any

from trtcompat.backends.library import Library

# A weakly typed network computes these in FP32, or fails, unless flags allow them that may clash.
_NEED_STRONG_TYPING = frozenset({"BF16", "E8M0", "FP4", "FP8", "INT4"})


def has_choice(library: Library) -> bool:
    """Whether this TensorRT has both kinds of network."""
    has_flag = library.has("NetworkDefinitionCreationFlag.STRONGLY_TYPED")
    return has_flag and not library.can.strongly_typed


def is_strongly_typed(library: Library, network: Any) -> bool:
    if not has_choice(library):
        return library.can.strongly_typed
    flag = library.trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED
    return bool(library.unpatched(network).get_flag(flag))


def needs_strong_typing(library: Library, network: Any) -> bool:
    """Whether a parsed network has tensors of a type that only strong typing builds as written."""
    unpatched = library.unpatched(network)
    tensors = list(map(unpatched.get_input, range(unpatched.num_inputs)))
    for layer in map(library.unpatched, map(unpatched.get_layer, range(unpatched.num_layers))):
        tensors += filter(None, map(layer.get_output, range(layer.num_outputs)))
    return any(library.unpatched(tensor).dtype.name in _NEED_STRONG_TYPING for tensor in tensors)
