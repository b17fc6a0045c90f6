"""Device, pinned and managed memory, checked on every access."""

from __future__ import annotations

import collections
import ctypes
import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from trtcompat.testing.gpu.status import CudaError

if TYPE_CHECKING:
    from trtcompat.testing.gpu.streams import Context

POISON = 0xFF  # NaN as any float, -1 as any signed integer
POISON_LIMIT = 64 << 20  # pages beyond it stay untouched, so that a huge block costs nothing
ALIGNMENT = 512
DEVICE_BASE = 1 << 56  # above every host address


class Kind(enum.Enum):
    DEVICE = enum.auto()
    PINNED = enum.auto()
    MANAGED = enum.auto()
    REGISTERED = enum.auto()


@dataclass(eq=False)
class Block:
    address: int
    data: NDArray[np.uint8]
    context: Context
    kind: Kind
    pending_reads: int = 0

    @property
    def pinned(self) -> bool:
        """Whether the host can reach it too."""
        return self.kind is not Kind.DEVICE


class Memory:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.blocks: dict[int, Block] = {}
        self._next_address = DEVICE_BASE  # never reused, so a stale address is always caught
        # A dangling view of freed pinned memory reads poison for a while instead of crashing.
        self._quarantine: collections.deque[Block] = collections.deque(maxlen=16)

    def available(self, device: int) -> int:
        used = (b for b in self.blocks.values() if b.context.device == device and not b.pinned)
        return self.capacity - sum(block.data.size for block in used)

    def allocate(self, size: int, context: Context, kind: Kind) -> int:
        if size < 0:
            raise OverflowError("can't convert negative value to size_t")
        limits = {Kind.DEVICE: self.available(context.device), Kind.PINNED: self.capacity}
        if size > limits.get(kind, size):
            raise CudaError("OUT_OF_MEMORY")
        if size == 0:
            return 0
        padded = np.empty(size + ALIGNMENT, np.uint8)
        data = padded[-padded.ctypes.data % ALIGNMENT :][:size]
        if kind is not Kind.MANAGED:
            data[:POISON_LIMIT] = POISON
        address = self._next_address if kind is Kind.DEVICE else data.ctypes.data
        self._next_address += (size // ALIGNMENT + 2) * ALIGNMENT
        self.blocks[address] = Block(address, data, context, kind)
        return address

    def register(self, address: int, size: int, context: Context) -> None:
        if not size or not 0 < address < DEVICE_BASE:
            raise CudaError("INVALID_VALUE")
        if any(-size < address - b.address < b.data.size for b in self.blocks.values()):
            raise CudaError("HOST_MEMORY_ALREADY_REGISTERED")
        self.blocks[address] = Block(
            address, self.any_view(address, size), context, Kind.REGISTERED
        )

    def free(self, address: int, *kinds: Kind) -> None:
        if address == 0:
            return
        block = self.blocks.get(address)
        if block is None or block.kind not in kinds:
            unknown = "HOST_MEMORY_NOT_REGISTERED" if Kind.REGISTERED in kinds else "INVALID_VALUE"
            raise CudaError(unknown)
        del self.blocks[address]
        if block.kind is Kind.PINNED:
            block.data[:POISON_LIMIT] = POISON
        if block.kind in (Kind.PINNED, Kind.MANAGED):
            self._quarantine.append(block)

    def find(self, address: int) -> Block | None:
        if address in self.blocks:
            return self.blocks[address]
        inside = (b for b in self.blocks.values() if 0 <= address - b.address < b.data.size)
        return next(inside, None)

    def view(self, address: int, size: int, failure: str = "ILLEGAL_ADDRESS") -> NDArray[np.uint8]:
        """Bytes that the device can reach: its own memory, or pinned memory."""
        if size == 0:
            return np.empty(0, np.uint8)
        block = self.find(address)
        if block is None:
            raise CudaError(failure, f"{address:#x} is freed, or was never device memory")
        data = block.data[address - block.address :]
        if size > data.size:
            raise CudaError(failure, f"{size} bytes overrun a buffer of {data.size}")
        return data[:size]

    def write(self, address: int, data: NDArray[np.uint8]) -> None:
        self.view(address, data.size)[:] = data

    def is_pageable(self, address: int) -> bool:
        return 0 < address < DEVICE_BASE and self.find(address) is None

    def any_view(self, address: int, size: int) -> NDArray[np.uint8]:
        """Bytes that a copy can reach. Nothing is known of the bounds of pageable memory."""
        if size and self.is_pageable(address):
            return np.asarray(memoryview((ctypes.c_uint8 * size).from_address(address)))
        return self.view(address, size, "INVALID_VALUE")
