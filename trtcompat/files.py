"""Writing files so that a reader, or a kill, never meets half of one."""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import Any, Union

Source = Union[str, "os.PathLike[str]", bytes, bytearray, memoryview]
"""A file, or what it holds."""


def write_atomically(path: str | os.PathLike[str], *chunks: Any) -> None:
    """Replace the file with the bytes-like chunks, keeping its mode and any symbolic link."""
    target = os.path.realpath(path)
    partial = f"{target}.{os.urandom(4).hex()}.partial"
    try:
        with open(partial, "xb") as file:
            for chunk in chunks:
                file.write(chunk)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, partial)
        os.replace(partial, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(partial)
        raise
