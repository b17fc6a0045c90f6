"""Keeps alive the logger that TensorRT shares between all its objects.

TensorRT takes the logger of the first builder, runtime or refitter, and uses it until the last of
them is gone. Python frees it with the first. On TensorRT-RTX, asking the registry for a missing
plugin then crashes a script that gives each object a logger of its own.
"""

from __future__ import annotations

from typing import Callable

from trtcompat.shim.core import Shim


def applies(shim: Shim) -> bool:
    return shim.serves_other_versions


def apply(shim: Shim) -> None:
    held = shim.records.shared_loggers

    def holding(initialize: Callable[..., None]) -> Callable[..., None]:
        def __init__(self: object, *args: object, **kwargs: object) -> None:
            shared = list(held.by_id.values())[:1]
            initialize(self, *args, **kwargs)
            held.set(self, shared[0] if shared else kwargs.get("logger") or args[-1])

        return __init__

    for owner in filter(shim.library.has, ("Builder", "Runtime", "Refitter")):
        shim.override(owner, "__init__", holding(shim.to_wrap(owner, "__init__")))
