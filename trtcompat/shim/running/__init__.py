"""The run-time side of the shim: engines, execution contexts, the runtime and the module."""

from __future__ import annotations

from trtcompat.shim.core import Shim


def install(shim: Shim) -> None:
    """Runs on each `install`; a step that is done is not done again."""
