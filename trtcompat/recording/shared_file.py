"""Temporary files that child processes add to, and that go with their owner however it ends."""

from __future__ import annotations

import contextlib
import io
import json
import os
import stat
import tempfile
from typing import Any, Iterable, Sequence, Tuple

Extent = Tuple[int, int]
"""An offset and a length."""

_MARK_BYTES = 16


class SharedFile:
    """It only grows. Each use opens it afresh, so threads and forks share no position or lock.

    On Linux it has no name, and is reached through its owner's descriptor. Windows deletes it
    with the last handle. Elsewhere a killed owner leaves it behind.
    """

    def __init__(self, address: Sequence[str] | None = None) -> None:
        """A new one, or the one that has this `address` in another process."""
        self._owned: Any = None
        self.address = address or self._create()

    def _create(self) -> Sequence[str]:
        descriptors = os.path.realpath("/proc/self/fd")
        unnamed = os.path.isdir(descriptors)
        make: Any = tempfile.TemporaryFile if unnamed else tempfile.NamedTemporaryFile
        file = self._owned = make(buffering=0, prefix="trtcompat-")
        file.write(mark := os.urandom(_MARK_BYTES))
        return f"{descriptors}/{file.fileno()}" if unnamed else file.name, mark.hex()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a script may have closed every descriptor
            self._owned.close()

    def size(self) -> int:
        with self._open() as file:
            return file.seek(0, os.SEEK_END) - _MARK_BYTES

    def append(self, data: Any) -> list[Extent]:
        """Where the bytes went: in one piece, unless the system took only part of them at once."""
        rest, extents = memoryview(data), []
        with self._open() as file:
            while rest:
                length = file.write(rest)
                extents.append((file.tell() - length - _MARK_BYTES, length))
                rest = rest[length:]
        return extents

    def read(self, extents: Iterable[Extent]) -> bytes:
        parts = []
        with io.BufferedReader(self._open()) as file:
            for offset, length in extents:
                file.seek(_MARK_BYTES + offset)
                parts.append(file.read(length))
        return b"".join(parts)

    def _open(self) -> io.FileIO:
        """Once the owner has closed it, its descriptor's number may be another file's."""
        path, mark = self.address
        if stat.S_ISREG(os.stat(path).st_mode):
            file = io.FileIO(path, "r+", opener=_appending)
            if file.read(_MARK_BYTES).hex() == mark:
                return file
            file.close()
        raise FileNotFoundError(f"{path} has been closed")


def _appending(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_APPEND | getattr(os, "O_TEMPORARY", 0))


class Journal(SharedFile):
    """Of JSON objects. One that a kill or a full disk cuts short is as if it was never written."""

    def add(self, **entry: Any) -> None:
        self.append(f"\n{json.dumps(entry)}\n".encode())

    def since(self, start: int) -> tuple[dict[int, Any], int]:
        """The entries by their offsets, and where to start next time."""
        entries = {}
        for line in self.read([(start, -1)]).split(b"\n")[:-1]:
            with contextlib.suppress(ValueError):
                entries[start] = json.loads(line)
            start += len(line) + 1
        return entries, start
