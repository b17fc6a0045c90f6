"""A timing cache in a file that several builds may share."""

from __future__ import annotations

import contextlib
import logging
from pathlib import Path
from typing import Any, Iterator

from trtcompat.backends.library import Library
from trtcompat.errors import BuildError
from trtcompat.files import write_atomically

_log = logging.getLogger("trtcompat")


@contextlib.contextmanager
def timing_cache_file(library: Library, config: Any, path: Path | None) -> Iterator[None]:
    """Give the config the file's timings, and add the new ones to the file after a build."""
    cache = None if path is None else _attach(library, config, path)
    yield
    if path is not None and cache is not None:
        _save(library, config, cache, path)


def _attach(library: Library, config: Any, path: Path) -> Any:
    if library.has("IBuilderConfig.num_compute_capabilities"):
        _log.warning("%s times no kernels while building, so %r is not used.", library, str(path))
        return None
    try:
        cache = _load(library, config, path)
    except OSError as error:
        raise BuildError(f"Cannot read the timing cache: {error}. Give another path.") from error
    with library.log.capture():
        if cache is not None and library.own(config).set_timing_cache(cache, False):
            return cache
    # It may be another machine's cache, or no cache at all, so it is not ours to replace.
    _log.warning(
        "%r is not a timing cache of %s on this GPU, or is damaged. Building without it; delete "
        "it or give another path to cache timings again.",
        str(path),
        library,
    )
    return None


def _load(library: Library, config: Any, path: Path) -> Any:
    """The file's cache, an empty one if there is no file, or None if TensorRT cannot read it."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        data = b""
    create = library.own(config).create_timing_cache
    with library.log.capture() as errors:
        cache = create(data)
    if cache is None or errors:
        return None
    # Some versions answer bad bytes with an empty cache and no error.
    emptied = data and data != _serialized(library, cache) == _serialized(library, create(b""))
    return None if emptied else cache


def _save(library: Library, config: Any, cache: Any, path: Path) -> None:
    try:
        # Another build may have written the file meanwhile.
        latest = _load(library, config, path)
        if latest is not None:
            library.own(cache).combine(latest, False)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, _serialized(library, cache))
    except OSError as error:  # not worth losing the plan for
        _log.warning("Cannot write the timing cache %r: %s.", str(path), error)


def _serialized(library: Library, cache: Any) -> bytes:
    return bytes(library.own(cache).serialize())
