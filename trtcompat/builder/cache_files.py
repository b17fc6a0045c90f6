"""Reading and writing the files that only make a later build faster."""

from __future__ import annotations

import logging
from pathlib import Path

from trtcompat.errors import BuildError
from trtcompat.files import write_atomically


def read_cache_file(path: Path, kind: str) -> bytes:
    """Empty if there is no file yet."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise BuildError(f"Cannot read the {kind}: {error}. Give another path.") from error


def write_cache_file(path: Path, kind: str, data: bytes) -> None:
    """A failure only warns, since a cache is not worth losing the build for."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
    except OSError as error:
        logging.getLogger("trtcompat").warning(
            "Cannot write the %s %r: %s.", kind, str(path), error
        )
