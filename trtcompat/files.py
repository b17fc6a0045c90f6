"""Telling what a file is, and writing one so that a reader, or a kill, never meets half of it."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from typing import Any, Union

Source = Union[str, "os.PathLike[str]", bytes, bytearray, memoryview]
"""A file, or what it holds."""

_STARTS = {
    "empty": rb"\Z",
    "Git LFS pointer": rb"(\xef\xbb\xbf)?version https://git-lfs",
    "plan": rb"[fpv]trt",
    "ONNX": rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a]",  # the IR version, then a later field
    "Ultralytics plan": rb'.{4}\{"',
    "checkpoint": rb"PK\x03\x04|\x80[\x02-\x05]",
    "web page": rb"(?i)\s*<(!doctype|html)",
}


def kind_of(data: Any) -> str:
    """What people pass for a plan or a model, by how it starts: a key of the table, or ""."""
    start = bytes(memoryview(data).cast("B")[:256])
    return next((kind for kind, shape in _STARTS.items() if re.match(shape, start, re.DOTALL)), "")


def is_special(path: str | os.PathLike[str]) -> bool:
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def write_atomically(path: str | os.PathLike[str], *chunks: Any) -> None:
    """Replace the file with the bytes-like chunks, keeping its owner, mode and any symbolic link.

    A pipe or a device is written to, not replaced.
    """
    if is_special(path):
        with open(path, "wb") as stream:
            stream.writelines(chunks)
        return
    target = os.path.realpath(path)
    partial = f"{target}.{os.urandom(4).hex()}.partial"
    try:
        with open(partial, "xb") as file:
            for chunk in chunks:
                file.write(chunk)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            old = os.stat(target)
            if hasattr(os, "chown"):
                # Only root may give a file away, and anyone else may at least keep its group.
                for owner in (-1, old.st_uid):
                    with contextlib.suppress(OSError):
                        os.chown(partial, owner, old.st_gid)
            shutil.copymode(target, partial)
        os.replace(partial, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(partial)
        raise
