"""An engine's memory under the old names: contexts without any, and weight streaming."""

from __future__ import annotations

from trtcompat.backends.native import Context, Engine
from trtcompat.shim.core import Shim

_OWNER = "ICudaEngine"


def apply(shim: Shim) -> None:
    def create_execution_context_without_device_memory(self: Engine) -> Context:
        strategy = shim.library.trt.ExecutionContextAllocationStrategy.USER_MANAGED
        return self.create_execution_context(strategy)

    shim.restore_all(_OWNER, create_execution_context_without_device_memory)
    shim.restore(_OWNER, "max_workspace_size", property(lambda self: self.device_memory_size))
    if shim.has(_OWNER, "streamable_weights_size"):
        # Scripts assign the minimum to the budget, where 0 would turn streaming off.
        minimum = property(lambda self: min(1, self.streamable_weights_size))
        shim.restore(_OWNER, "minimum_weight_streaming_budget", minimum)
        shim.restore(_OWNER, "weight_streaming_budget", property(_get_budget, _set_budget))


def _get_budget(engine: Engine) -> int:
    size = engine.weight_streaming_budget_v2
    return 0 if size >= engine.streamable_weights_size else size


def _set_budget(engine: Engine, size: int) -> None:
    if size == 0:  # meant "off", and now means "stream everything"
        size = engine.streamable_weights_size
    elif size == -1:
        size = engine.get_weight_streaming_automatic_budget()
    engine.weight_streaming_budget_v2 = size
