"""The kernels that TensorRT-RTX compiles as it runs, kept for later contexts and processes."""

from __future__ import annotations

import logging
import zlib
from typing import Any

from trtcompat.backends.library import Library
from trtcompat.cache.store import Place, Store, key_of


class KernelFile:
    """Where one plan's kernels are stored. TensorRT checks itself that they suit the machine."""

    def __init__(self, place: Place, library: Library, gpu: str, plan: memoryview) -> None:
        self._store = Store(place, complaints=logging.INFO)  # nobody asked for this cache
        self._key = key_of("kernels", str(library), gpu, plan.nbytes, zlib.crc32(plan))

    def read(self) -> bytes:
        return bytes(self._store.read(self._key) or b"")

    def write(self, kernels: bytes) -> None:
        self._store.write(self._key, kernels)


class KernelCache:
    def __init__(self, library: Library, engine: Any, file: KernelFile | None) -> None:
        self._library = library
        self._file = file
        self.config = library.own(engine).create_runtime_config()
        """For `create_execution_context`."""
        self._cache = library.own(self.config).create_runtime_cache()
        self._stored = file.read() if file else b""
        with library.log.capture():
            if self._stored and not library.own(self._cache).deserialize(self._stored):
                self._stored = b""
        library.own(self.config).set_runtime_cache(self._cache)

    def save(self) -> None:
        """If it has grown."""
        if self._file is not None:
            with self._library.log.capture():
                kernels = bytes(self._library.own(self._cache).serialize() or b"")
            if len(kernels) > len(self._stored):
                self._stored = kernels
                self._file.write(kernels)
