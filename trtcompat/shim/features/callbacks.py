"""The base classes that scripts subclass: allocators and plugin creators."""

from __future__ import annotations

from typing import Any

from trtcompat.shim.core import Shim


def applies(shim: Shim) -> bool:
    return shim.wants("IGpuAllocator", "free") and shim.lacks("IGpuAllocator", "free")


def apply(shim: Shim) -> None:
    def version_number(self: object) -> int:
        major, minor, patch = map(int, shim.patched.__version__.split(".")[:3])
        return major * 1000 + minor * 100 + patch

    for owner in ("IOutputAllocator", "IPluginCreator"):
        shim.restore(owner, "tensorrt_version", property(version_number))
    shim.override("IGpuAllocator", "__init_subclass__", classmethod(_call_overridden_free))


def _call_overridden_free(subclass: Any) -> None:
    """An old allocator defines `free`, and TensorRT now calls only `deallocate`."""

    def deallocate(self: Any, memory: int) -> bool:
        self.free(memory)
        return True

    if "free" in vars(subclass) and "deallocate" not in vars(subclass):
        subclass.deallocate = deallocate
