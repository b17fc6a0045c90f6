"""The kernels that TensorRT-RTX compiles as it runs, kept for later contexts and processes."""

from __future__ import annotations

import logging
import zlib
from typing import Any, Callable

from trtcompat.backends.library import Library
from trtcompat.cache.store import Place, Store, key_of

Guard = Callable[[Callable[[], None]], None]
"""Calls a function that captures CUDA graphs, unless that could break other work."""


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
    """Unless it is `shared`, each context gets a copy of the first one's."""

    def __init__(
        self, library: Library, engine: Any, file: KernelFile | None, shared: bool
    ) -> None:
        self._library = library
        self._engine = engine
        self._file = file
        self._shared = shared
        self._stored = file.read() if file else b""
        self._caches: list[tuple[Any, Any]] = []

    def new_config(self, guard: Guard) -> Any:
        """For `create_execution_context`."""
        if not (self._caches and self._shared):
            unpatched, kernels = (
                self._library.unpatched,
                self._serialize() if self._caches else self._stored,
            )
            config = unpatched(self._engine).create_runtime_config()
            cache = unpatched(config).create_runtime_cache()
            if kernels:
                guard(lambda: self._deserialize(cache, kernels))
            unpatched(config).set_runtime_cache(cache)
            # Compiling allocates. Left to the background, it would spoil the caller's next capture.
            strategies = self._library.trt.DynamicShapesKernelSpecializationStrategy
            unpatched(config).dynamic_shapes_kernel_specialization_strategy = strategies.EAGER
            self._caches.append((config, cache))
        return self._caches[-1][0]

    def save(self, if_new: bool = False) -> None:
        """If it has grown."""
        if self._file is not None and self._caches and not (if_new and self._stored):
            kernels = self._serialize()
            if len(kernels) > len(self._stored):
                self._stored = kernels
                self._file.write(kernels)

    def _deserialize(self, cache: Any, kernels: bytes) -> None:
        """RTX 1.4 captures here, and never ends a capture that a wait for the device spoils."""
        with self._library.log.capture():
            if not self._library.unpatched(cache).deserialize(kernels):
                self._stored = b""

    def _serialize(self) -> bytes:
        with self._library.log.capture():
            return bytes(self._library.unpatched(self._caches[0][1]).serialize() or b"")
