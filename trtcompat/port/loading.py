"""Open a script or a notebook."""

from __future__ import annotations

from trtcompat.port.documents import Document, Script
from trtcompat.port.notebook import Notebook
from trtcompat.port.reading.text import UnreadableError

MAX_FILE_BYTES = 64 << 20


def read_bytes(path: str) -> bytes:
    """Raises OSError."""
    with open(path, "rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def document_of(path: str, data: bytes) -> Document:
    """Raises UnreadableError."""
    if len(data) > MAX_FILE_BYTES:
        raise UnreadableError(f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return Notebook(data) if path.lower().endswith(".ipynb") else Script(data)


def load(path: str) -> Document:
    return document_of(path, read_bytes(path))
