"""A folder of entries that several processes share. No fault in it ever fails the caller."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import re
import time
import zlib
from pathlib import Path
from typing import Any, Iterator, Union

from trtcompat.errors import InputError
from trtcompat.files import write_atomically

Place = Union[bool, str, "os.PathLike[str]"]
"""A folder, True for the default one, or False for none."""

FORMAT = 1
_MAGIC = b"trtcompat cache %d\n" % FORMAT
_HEADER_BYTES = len(_MAGIC) + 4
# The folder may be the user's own, so nothing else in it is ever deleted.
_OUR_FILE = re.compile(r"[0-9a-f]{64}\.trtcompat(\.[0-9a-f]{8}\.partial)?")
_ABANDONED_AFTER_SECONDS = 3600
_DEFAULT_GIBIBYTES = 8

_log = logging.getLogger("trtcompat")


def check_place(option: str, place: object) -> None:
    if not isinstance(place, (bool, str, os.PathLike)):
        raise InputError(f"{option} is True, False or a folder, not {place!r}.")


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr((FORMAT, *parts)).encode()).hexdigest()


class Store:
    """`complaints` is the level at which it logs what it cannot write."""

    def __init__(self, place: Place, complaints: int = logging.WARNING) -> None:
        try:
            folder = _default_folder() if isinstance(place, bool) else place
            self._folder = Path(folder).expanduser()
        except (RuntimeError, KeyError):  # a user without a home, as in some containers
            self._folder = Path(os.devnull)
        self._limit = _size_limit()
        self._complaints = complaints

    def read(self, key: str) -> memoryview | None:
        """None if the entry is missing or damaged."""
        path = self._path(key)
        try:
            entry = memoryview(path.read_bytes())
        except OSError:
            return None
        content = entry[_HEADER_BYTES:]
        if entry[:_HEADER_BYTES] != _header(content):
            _log.info("The cache entry %s is damaged, and will be replaced.", path)
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # the entries that were used longest ago go first
        return content

    def write(self, key: str, content: Any) -> None:
        try:
            size = _HEADER_BYTES + memoryview(content).nbytes
            if size > self._limit:
                raise OSError(f"its {size:,} bytes are more than $TRTCOMPAT_CACHE_GIB allows")
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            write_atomically(self._path(key), _header(content), content)
            self._trim(self._path(key))
        except OSError as error:
            _log.log(self._complaints, "Cannot add to the cache in %s: %s.", self._folder, error)

    @contextlib.contextmanager
    def locked(self, key: str) -> Iterator[None]:
        """Wait until no other thread or process is at work on the key. Death frees the lock."""
        import filelock

        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError, NotImplementedError):  # read-only, or has no locks
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                locks = self._folder / ".locks"
                locks.mkdir(exist_ok=True)
                # Lock files cannot be deleted safely, so keys share a bounded number of them.
                stack.enter_context(filelock.FileLock(locks / key[:3]))
            yield

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.trtcompat"

    def _trim(self, newest: Path) -> None:
        files = []
        for path in self._folder.iterdir():
            if _OUR_FILE.fullmatch(path.name):
                with contextlib.suppress(FileNotFoundError):  # another process trims too
                    status = path.stat()
                    files.append((path == newest, status.st_mtime, status.st_size, path))
        room = self._limit
        for _, used, size, path in sorted(files, reverse=True):
            if path.suffix == ".partial":
                goes = used < time.time() - _ABANDONED_AFTER_SECONDS
            else:
                room -= size
                goes = room < 0
            if goes:
                path.unlink(missing_ok=True)


def _header(content: Any) -> bytes:
    return _MAGIC + zlib.crc32(content).to_bytes(4, "little")


def _default_folder() -> str:
    import platformdirs

    return os.environ.get("TRTCOMPAT_CACHE_DIR") or platformdirs.user_cache_dir("trtcompat", False)


def _size_limit() -> int:
    text = os.environ.get("TRTCOMPAT_CACHE_GIB") or _DEFAULT_GIBIBYTES
    try:
        return int(float(text) * 2**30)
    except (ValueError, OverflowError):
        _log.warning("$TRTCOMPAT_CACHE_GIB is not a number such as 0.5, so %r is ignored.", text)
        return _DEFAULT_GIBIBYTES << 30
