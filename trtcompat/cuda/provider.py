"""What a memory provider offers. Addresses are integers, on the host and on the device."""

from __future__ import annotations

from typing import Any, Protocol

from trtcompat.cuda.driver import Driver
from trtcompat.cuda.primary_context import PrimaryContext


class Stream(Protocol):
    """A non-blocking stream. Every copy is queued on it."""

    handle: int
    raw: Any
    """The stream in the form that the provider's `driver` takes fastest."""

    def upload(self, device: int, host: int, nbytes: int) -> None: ...

    def download(self, host: int, device: int, nbytes: int) -> None: ...

    def copy(self, target: int, source: int, nbytes: int) -> None: ...

    def synchronize(self) -> None: ...

    def close(self) -> None: ...


class Provider(Protocol):
    """One GPU, through one library. Its methods need `context` to be current."""

    name: str
    device: int
    context: PrimaryContext
    driver: Driver | None
    """Graphs and other libraries' streams and pointers, where the driver can be reached."""

    def allocate(self, nbytes: int) -> int: ...

    def free(self, address: int) -> None: ...

    def allocate_pinned(self, nbytes: int) -> int: ...

    def free_pinned(self, address: int) -> None: ...

    def create_stream(self) -> Stream: ...

    def synchronize(self) -> None:
        """Wait for every stream of the context."""

    def device_name(self) -> str: ...

    def memory_info(self) -> tuple[int, int]:
        """Free and total bytes on the device."""
