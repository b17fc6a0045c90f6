"""Recognising a file of the user's that `import tensorrt` finds in place of TensorRT."""

from __future__ import annotations

import os
import re
from importlib.machinery import PathFinder
from typing import Sequence

# NVIDIA's own packages start so, and so does a file that forwards to one or is a test double.
_SERVES_TENSORRT = re.compile(
    rb"from\s+[\w.]*tensorrt\w*\s+import\s+\*|sys\.modules\[|class\s+ICudaEngine"
)


def explain_hiding_file(folders: Sequence[str]) -> str:
    """What to say if the first `tensorrt` in these folders is not TensorRT. Imports nothing."""
    spec = PathFinder.find_spec("tensorrt", [os.path.abspath(folder) for folder in folders])
    # A plain folder has no origin, and hides nothing.
    if spec is None or spec.origin is None or not spec.origin.endswith(".py"):
        return ""
    try:
        with open(spec.origin, "rb") as source:
            if _SERVES_TENSORRT.search(source.read()):
                return ""
    except OSError:
        return ""
    path = os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin
    return (
        f"`import tensorrt` finds your {path!r}, which hides the TensorRT package. Rename it, and "
        "any import that means it."
    )
