"""A timing cache in a file that several builds may share."""

from __future__ import annotations

import contextlib
import logging
from pathlib import Path
from typing import Any, Iterator

from trtcompat.backends.library import Library
from trtcompat.builder.cache_files import read_cache_file, write_cache_file

_log = logging.getLogger("trtcompat")


@contextlib.contextmanager
def timing_cache_file(library: Library, config: Any, path: Path | None) -> Iterator[None]:
    """Give the config the file's timings, and add the new ones to the file after a build."""
    file = None if path is None else _CacheFile(library, config, path)
    attached = file is not None and file.attach()
    yield
    if file is not None and attached:
        file.save()


class _CacheFile:
    def __init__(self, library: Library, config: Any, path: Path) -> None:
        self._library = library
        self._config = library.unpatched(config)
        self._path = path
        self._stored = b""
        self._cache: Any = None

    def attach(self) -> bool:
        library, name = self._library, str(self._path)
        if not library.can.time_kernels:
            _log.warning("%s times no kernels while building, so %r is not used.", library, name)
            return False
        self._stored = read_cache_file(self._path, "timing cache")
        self._cache = self._load(self._stored)
        with library.log.capture():
            if self._cache is not None and self._config.set_timing_cache(self._cache, False):
                return True
        # It may be another machine's cache, or no cache at all, so it is not ours to replace.
        _log.warning(
            "%r is not a timing cache of %s on this GPU, or is damaged. Building without it; "
            "delete it or give another path to cache timings again.",
            name,
            library,
        )
        return False

    def save(self) -> None:
        latest = read_cache_file(self._path, "timing cache")
        if latest != self._stored:  # another build has written the file meanwhile
            other = self._load(latest)
            if other is not None:
                with self._library.log.capture():
                    self._library.unpatched(self._cache).combine(other, False)
        write_cache_file(self._path, "timing cache", self._serialize(self._cache))

    def _load(self, data: bytes) -> Any:
        """None if TensorRT cannot read the data, which it shows by giving an empty cache.

        Its log is no guide: 8.5 can report that it will not use a cache, and then use it.
        """
        with self._library.log.capture():
            cache = self._config.create_timing_cache(data)
        if cache is None:
            return None
        empty = self._serialize(self._config.create_timing_cache(b""))
        return None if data not in (b"", empty) and self._serialize(cache) == empty else cache

    def _serialize(self, cache: Any) -> bytes:
        return bytes(self._library.unpatched(cache).serialize())
