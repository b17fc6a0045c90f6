"""Loading a plan straight after its build, as `Builder.build_engine` did."""

from __future__ import annotations

from typing import Any

from trtcompat.backends.library import Library


def load_built(library: Library, runtime: Any, plan: Any, dla_core: int) -> Any:
    """The engine, which keeps the runtime alive. `dla_core` is negative for none."""
    if dla_core >= 0:  # the runtime chooses the core, and the plan does not name it
        runtime.DLA_core = dla_core
    if library.has("Runtime.engine_host_code_allowed"):
        runtime.engine_host_code_allowed = True  # a version-compatible plan, from this very build
    return runtime.deserialize_cuda_engine(plan)
