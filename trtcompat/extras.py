"""Importing optional packages, with the install command where one is missing."""

from __future__ import annotations

import importlib
import os
from typing import Any

from trtcompat.errors import SetupError


def require(module: str, *, extra: str, purpose: str) -> Any:
    """Import `module`, which `extra` provides. `purpose` starts the error's sentence."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SetupError(
            f"{purpose} needs {module}, which cannot be imported ({error}). "
            f"Install it with: {install_command(extra)}"
        ) from error


def require_onnxruntime(purpose: str) -> Any:
    # Recent releases send usage reports to Microsoft, which our users have not asked for.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return require("onnxruntime", extra="onnx", purpose=purpose)


def install_command(extra: str) -> str:
    # Double quotes, because cmd.exe passes single ones on.
    return f'pip install "trtcompat[{extra}]"'
