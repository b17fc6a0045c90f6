"""When this feature is needed, and what it then patches."""

from __future__ import annotations

from trtcompat.shim import eras
from trtcompat.shim.core import Shim
from trtcompat.shim.features.implicit_batch import marked_plans, properties

#: Up to here ONNX went into implicit-batch networks, which even TensorRT 8 has to emulate.
_LAST_TO_PARSE_INTO_IT = 6


def applies(shim: Shim) -> bool:
    return shim.oldest < shim.installed


def apply(shim: Shim) -> None:
    had_it = eras.has_bindings(shim.oldest)
    if had_it and shim.library.can.builder:
        properties.apply(shim)
    if had_it and (shim.oldest <= _LAST_TO_PARSE_INTO_IT or not shim.library.can.implicit_batch):
        marked_plans.apply(shim)
    shim.restore("ICudaEngine", "has_implicit_batch_dimension", property(lambda self: False))
