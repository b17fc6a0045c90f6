"""Removed names that need a line or two each. Plain renames come from the catalog."""

from __future__ import annotations

from typing import Any

from trtcompat import catalog
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings.engine import OWNER as ENGINE
from trtcompat.shim.features.bindings.shapes import OWNER as CONTEXT
from trtcompat.shim.features.bindings.shapes import shape_inputs_specified
from trtcompat.shim.features.loading.runtime import IStreamReader
from trtcompat.shim.features.tensorrt4 import dims

# The bindings lost it in 5, but scripts for 5 to 7 still carry the call.
_LAST_WITH_DESTROY = 7


def install(shim: Shim) -> None:
    _restore_from_10(shim)
    _restore_from_8(shim)
    _restore_from_7(shim)


def _restore_from_10(shim: Shim) -> None:
    library = shim.library

    def create_execution_context_without_device_memory(self: Any) -> Any:
        return self.create_execution_context(
            shim.trt.ExecutionContextAllocationStrategy.USER_MANAGED
        )

    def set_budget(self: Any, size: int) -> None:
        if size == 0:  # meant "off", and now means "stream everything"
            size = self.streamable_weights_size
        elif size == -1:
            size = self.get_weight_streaming_automatic_budget()
        self.weight_streaming_budget_v2 = size

    def get_budget(self: Any) -> Any:
        size = self.weight_streaming_budget_v2
        return 0 if size >= self.streamable_weights_size else size

    budget = property(get_budget, set_budget)
    # Scripts assign the minimum to the budget, where 0 would turn streaming off.
    minimum = property(lambda self: min(1, self.streamable_weights_size))
    shim.restore_all(ENGINE, create_execution_context_without_device_memory)
    shim.restore(ENGINE, "has_implicit_batch_dimension", property(lambda self: False))
    shim.restore(CONTEXT, "all_shape_inputs_specified", shape_inputs_specified(library))
    if not library.can.bindings:  # these came in 10.0
        shim.restore(ENGINE, "weight_streaming_budget", budget)
        shim.restore(ENGINE, "minimum_weight_streaming_budget", minimum)
        shim.restore(catalog.MODULE, "IStreamReader", IStreamReader)


def _restore_from_8(shim: Shim) -> None:
    shim.restore("Refitter", "__enter__", lambda self: self)
    shim.restore("Refitter", "__exit__", lambda self, *error: None)
    for owner in ("IOutputAllocator", "IPluginCreator"):
        shim.restore(owner, "tensorrt_version", property(lambda self: _version_number(shim)))
    if shim.wants("IGpuAllocator", "free") and shim.lacks("IGpuAllocator", "free"):
        shim.once(_call_overridden_free)
    for member in ("FULLY_CONNECTED", "RNN_V2"):
        shim.restore_member("LayerType", member)


def _version_number(shim: Shim) -> int:
    major, minor, patch = map(int, shim.trt.__version__.split(".")[:3])
    return major * 1000 + minor * 100 + patch


def _call_overridden_free(shim: Shim) -> None:
    """An old allocator defines `free`, and TensorRT now calls only `deallocate`."""

    def deallocate(self: Any, memory: int) -> bool:
        self.free(memory)
        return True

    def adapt(subclass: Any) -> None:
        if "free" in vars(subclass) and "deallocate" not in vars(subclass):
            subclass.deallocate = deallocate

    shim.override("IGpuAllocator", "__init_subclass__", classmethod(adapt))


def _restore_from_7(shim: Shim) -> None:
    def max_workspace_size(self: Any) -> Any:
        return self.device_memory_size

    def destroy(self: Any) -> None:
        """Do nothing: the object is freed with its last reference."""

    shim.restore(ENGINE, "max_workspace_size", property(max_workspace_size))
    if shim.wants(catalog.MODULE, "DimsCHW"):
        shim.once(dims.install)
    if shim.oldest <= _LAST_WITH_DESTROY:
        for change in catalog.named("destroy"):
            if shim.lacks(change.owner, "destroy"):
                shim.override_all(change.owner, destroy, report_uses=True)
