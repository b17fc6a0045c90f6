"""trtcompat's stand-in for pycuda. These files are imported under that name, hence the dots."""

import importlib
from types import ModuleType
from typing import Any

VERSION = (2024, 1)
VERSION_STATUS = ""
VERSION_TEXT = "2024.1"
IS_STAND_IN = True

# Set by make_pycuda.
_cuda: Any = None
_private_context = False


def __getattr__(name: str) -> ModuleType:
    """Scripts name `pycuda._driver` without importing it, since `pycuda.driver` did."""
    if name == "_driver":
        return importlib.import_module("pycuda._driver")
    raise AttributeError(f"module 'pycuda' has no attribute {name!r}")
