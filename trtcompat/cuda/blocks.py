"""Memory that lives as long as the arrays that users hold."""

from __future__ import annotations

import contextlib
import math
import weakref
from typing import Any, Callable, Sequence

import numpy as np

from trtcompat.cuda.driver import Event
from trtcompat.cuda.host import array_at
from trtcompat.cuda.provider import Provider
from trtcompat.dtypes import Array
from trtcompat.errors import InputError, TrtCompatError
from trtcompat.locks import Lock

_SPARE_BLOCKS = 32
_SPARE_BYTES = 1 << 30
_SHARED_BLOCKS_PER_WAIT = 4


class Block:
    """An allocation, freed when the last reference to this object goes."""

    def __init__(self, provider: Provider, nbytes: int, *, pinned: bool) -> None:
        self.nbytes = max(nbytes, 1)
        allocate, free = (
            (provider.allocate_pinned, provider.free_pinned)
            if pinned
            else (provider.allocate, provider.free)
        )
        self.address = allocate(self.nbytes)
        self.pending: set[Event] = set()
        """The ends of calls on callers' streams that may still be using it."""
        finalizer = weakref.finalize(self, _free, provider, free, self.address)
        finalizer.atexit = False  # other exit handlers may still read the memory


def _free(provider: Provider, free: Callable[[int], None], address: int) -> None:
    # It fails only after a fork or a fault that broke CUDA, when nothing is left to free.
    with contextlib.suppress(TrtCompatError), provider.context.active():
        free(address)


class Loan:
    """A device block that goes back to its cache with the last reference to this object."""

    __slots__ = ("_block", "_returned", "address", "pending", "shared")

    def __init__(self, block: Block, returned: list[tuple[Block, bool]]) -> None:
        self._block = block
        self._returned = returned
        self.address = block.address
        self.pending = block.pending
        self.shared = False
        """Set once another library has the address, and so may queue work that we cannot see."""

    def __del__(self) -> None:
        self._returned.append((self._block, self.shared))


class BlockCache:
    """Device blocks for output arrays: allocating and freeing one costs more than a small model."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._lock = Lock()
        self._returned: list[tuple[Block, bool]] = []
        self._spare: list[Block] = []
        self._maybe_in_use: list[Block] = []

    def borrow(self, nbytes: int) -> Loan:
        """Needs the context to be current."""
        size = _round_up(nbytes)
        with self._lock:
            self._sort_returned()
            block = next((spare for spare in reversed(self._spare) if spare.nbytes == size), None)
            if block is None:
                self._trim()
                block = Block(self._provider, size, pinned=False)
            else:
                self._spare.remove(block)
                block.pending = {event for event in block.pending if not event.is_reached()}
        return Loan(block, self._returned)

    def _sort_returned(self) -> None:
        while self._returned:
            block, shared = self._returned.pop()
            (self._maybe_in_use if shared else self._spare).append(block)
        if len(self._maybe_in_use) >= _SHARED_BLOCKS_PER_WAIT:
            # torch drops a tensor as soon as its kernels are queued, not when they have run.
            with self._provider.context.active():
                self._provider.synchronize()
            self._spare += self._maybe_in_use
            self._maybe_in_use.clear()

    def _trim(self) -> None:
        del self._spare[:-_SPARE_BLOCKS]
        while sum(block.nbytes for block in self._spare) > _SPARE_BYTES:
            del self._spare[0]

    def close(self) -> None:
        with self._lock:
            self._returned.clear()
            # Loans still out keep the old list alive, and their blocks go with the last of them.
            self._returned = []
            self._spare.clear()
            self._maybe_in_use.clear()


def _round_up(nbytes: int) -> int:
    """At most an eighth more, so that near sizes share blocks."""
    step = max(256, 1 << max(nbytes.bit_length() - 4, 0))
    return max(-(-nbytes // step), 1) * step


def pinned_empty(provider: Provider, shape: int | Sequence[int], dtype: Any) -> Array:
    sizes = tuple(int(size) for size in np.atleast_1d(shape))
    dtype = np.dtype(dtype)
    if min(sizes, default=0) < 0 or dtype.hasobject:
        raise InputError(
            f"Cannot allocate {dtype} of shape {sizes}. Use a numeric type, and replace each -1 "
            "with the size that you will run."
        )
    with provider.context.active():
        block = Block(provider, math.prod(sizes) * dtype.itemsize, pinned=True)
    return array_at(block.address, sizes, dtype, owner=block)
