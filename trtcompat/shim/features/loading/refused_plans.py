"""Finding out why a script's runtime refused a plan. Only the script's logger was told."""

from __future__ import annotations

from typing import Any

from trtcompat import plan
from trtcompat.backends.callbacks import error_recorder
from trtcompat.backends.library import Library
from trtcompat.backends.log import quote
from trtcompat.cuda.failures import says_out_of_memory

_CURES = plan.Cures(
    allow_host_code="set runtime.engine_host_code_allowed = True first",
    load_plugin="load it with ctypes.CDLL before the plan",
)


def explain(library: Library, runtime: Any, data: memoryview) -> str:
    errors = _errors_of_another_try(library, runtime, data)
    if says_out_of_memory(*errors):
        return f"The GPU has no room for the plan. Free it of other work.{quote(*errors)}"
    return plan.diagnose(data, library, errors, _CURES)


def _errors_of_another_try(library: Library, runtime: Any, data: memoryview) -> list[str]:
    """On the same runtime, since its settings may be the cause."""
    errors: list[str] = []
    if library.has("Runtime.error_recorder"):
        unpatched = library.unpatched(runtime)
        before, unpatched.error_recorder = unpatched.error_recorder, error_recorder(library, errors)
        try:
            unpatched.deserialize_cuda_engine(data)
        finally:
            unpatched.error_recorder = before
    return errors
