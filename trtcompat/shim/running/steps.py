"""Which parts of the run-time side a TensorRT needs, for the eras that are covered."""

from __future__ import annotations

from trtcompat.shim import eras
from trtcompat.shim.core import Shim
from trtcompat.shim.running import (
    context,
    engine,
    execute,
    implicit_batch,
    leftovers,
    module,
    named_tensors,
    newer_names,
    order,
    runtime,
    tensorrt4,
)

#: Up to here ONNX went into implicit-batch networks, which even TensorRT 8 has to emulate.
_LAST_WITH_IMPLICIT_ONNX = 6


def install(shim: Shim) -> None:
    """Runs on each `install`. What an earlier one did is not done again."""
    can = shim.library.can
    module.install(shim)
    if shim.eras != {eras.era_of_library(shim.library)}:
        shim.once(runtime.install)
        shim.once(module.explain_dynamic_volumes)
    if eras.has_bindings(shim.oldest) and not can.bindings:
        for step in (engine.install, context.install, execute.install, implicit_batch.install):
            shim.once(step)
    if shim.oldest <= _LAST_WITH_IMPLICIT_ONNX:
        shim.once(implicit_batch.install)
    if order.is_pinned():
        shim.once(engine.follow_pinned_order)
    if not eras.has_bindings(shim.newest) and can.bindings:
        if not can.tensors:
            shim.once(named_tensors.install)
        shim.once(newer_names.install)
    leftovers.install(shim)
    tensorrt4.install(shim)
