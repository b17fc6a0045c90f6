"""Which parts of the run-time side a TensorRT needs, for the eras that are covered."""

from __future__ import annotations

from trtcompat.shim import eras
from trtcompat.shim.core import Shim
from trtcompat.shim.features import leftovers, module
from trtcompat.shim.features.bindings import engine, execute, order, shapes
from trtcompat.shim.features.implicit_batch import marked_plans
from trtcompat.shim.features.loading import runtime
from trtcompat.shim.features.named_tensors import over_bindings, run_time
from trtcompat.shim.features.tensorrt4 import modules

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
        for step in (engine.install, shapes.install, execute.install, marked_plans.install):
            shim.once(step)
    if shim.oldest <= _LAST_WITH_IMPLICIT_ONNX:
        shim.once(marked_plans.install)
    if order.is_pinned():
        shim.once(engine.follow_pinned_order)
    if not eras.has_bindings(shim.newest) and can.bindings:
        if not can.tensors:
            shim.once(over_bindings.install)
        shim.once(run_time.install)
    leftovers.install(shim)
    modules.install(shim)
