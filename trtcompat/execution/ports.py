"""Moving one tensor in or out of a runner, by the fastest way for its size and place.

A port answers with a route: the device address for TensorRT to use, or `STAGED`, which means
that the data passes through the runner's pinned buffer, by a copy that is part of the graph.
"""

from __future__ import annotations

import math
from typing import Optional

from trtcompat.arrays.device_view import DeviceView
from trtcompat.backends.protocol import Shape, Tensor
from trtcompat.cuda.blocks import Block
from trtcompat.cuda.host import address_of, array_at
from trtcompat.cuda.provider import Provider, Stream
from trtcompat.dtypes import Array
from trtcompat.errors import OutOfMemoryError
from trtcompat.execution import staging
from trtcompat.execution.call import Value, check_target
from trtcompat.execution.graphs import Recorder

Route = Optional[int]
STAGED: Route = None
_ALIGNMENT = 256  # what TensorRT asks of every address
_SMALL = 64 << 10  # up to here, a host copy costs less than one more call into the driver
_LARGE = 2 << 20  # from here, the driver downloads to pageable memory faster than we stage it


class Buffer:
    """Pinned or device memory that only grows."""

    def __init__(self, provider: Provider, *, pinned: bool) -> None:
        self._provider = provider
        self._pinned = pinned
        self.block: Block | None = None

    def holds(self, nbytes: int) -> bool:
        return self.block is not None and nbytes <= self.block.nbytes

    def reserve(self, nbytes: int) -> Block:
        if self.block is None or not self.holds(nbytes):
            nbytes += -nbytes % _ALIGNMENT  # the copy kernel moves whole words
            # Room to spare, so that sizes which creep up do not reallocate on every call.
            generous = max(nbytes, 2 * self.block.nbytes if self.block else _ALIGNMENT)
            self.block = None
            try:
                self.block = Block(self._provider, generous, pinned=self._pinned)
            except OutOfMemoryError:
                self.block = Block(self._provider, nbytes, pinned=self._pinned)
        return self.block


class Slot:
    """A runner's memory for one tensor."""

    def __init__(self, provider: Provider, stream: Stream, index: int, tensor: Tensor) -> None:
        self.provider = provider
        self.stream = stream
        self.index = index
        self.tensor = tensor
        self.device = Buffer(provider, pinned=False)
        self.pinned = Buffer(provider, pinned=True)

    def nbytes(self, shape: Shape) -> int:
        return math.prod(shape) * self.tensor.dtype.itemsize

    def holds(self, shape: Shape) -> bool:
        return self.device.holds(self.nbytes(shape)) and self.pinned.holds(self.nbytes(shape))


class Port:
    """A slot, seen at one shape. Valid until the slot grows."""

    def __init__(self, slot: Slot, shape: Shape) -> None:
        self._provider = slot.provider
        self._stream = slot.stream
        self.index = slot.index
        self.tensor = slot.tensor
        self.name = slot.tensor.name
        self.nbytes = slot.nbytes(shape)
        self.device = slot.device.reserve(self.nbytes).address
        pinned = slot.pinned.reserve(self.nbytes)
        self.pinned = pinned.address
        self.host = array_at(pinned.address, shape, slot.tensor.dtype, owner=pinned)
        self.staged_address = pinned.address if slot.tensor.on_host else self.device
        self.always_staged = self.nbytes <= _SMALL or slot.tensor.on_host
        self.threaded = staging.pays(self.nbytes)
        self.large = self.nbytes >= _LARGE
        self._has_staged_copy = bool(self.nbytes) and not slot.tensor.on_host

    def _is_pinned(self, array: Array) -> bool:
        driver = self._provider.driver
        if driver is None or array.base is None:  # NumPy's own memory; spare the driver call
            return False
        return driver.is_pinned(address_of(array))

    def can_bind(self, address: int) -> bool:
        return bool(self.nbytes) and not address % _ALIGNMENT and not self.tensor.on_host


class InputPort(Port):
    def feed(self, value: Value, detached: bool, may_bind: bool = True) -> Route:
        """A detached call has finished reading the value when this returns."""
        if isinstance(value, DeviceView):
            value.wait(self._provider, self._stream)
            if may_bind and not detached and self.can_bind(value.address):
                return value.address
            if self.nbytes:
                self._stream.copy(self.device, value.address, self.nbytes)
        elif self.always_staged or not value.flags.c_contiguous:
            self.host[...] = value
            return STAGED
        elif self.threaded and not self._is_pinned(value):
            staging.upload_in_parts(self._stream, self.device, self.host, value)
            return self.device
        elif detached and not self._is_pinned(value):
            self.host[...] = value
            return STAGED
        else:  # the driver overlaps its own copy of pageable memory with the upload
            self._stream.upload(self.device, address_of(value), self.nbytes)
        if detached:
            self._stream.synchronize()
        return self.device

    def upload_staged(self, recorder: Recorder | None = None) -> None:
        if self._has_staged_copy and recorder:
            recorder.driver.copy(self.device, self.pinned, self.nbytes, recorder.stream)
        elif self._has_staged_copy:
            self._stream.upload(self.device, self.pinned, self.nbytes)


class OutputPort(Port):
    def route(self, target: Value | None, may_bind: bool) -> Route:
        if target is None:
            return STAGED
        check_target(self.name, target, self.host.shape)
        if isinstance(target, DeviceView):
            target.wait(self._provider, self._stream)
            binds = may_bind and self.can_bind(target.address)
            return target.address if binds else self.staged_address
        if self.always_staged or not target.flags.c_contiguous:
            return STAGED
        return self.device if self.large or self._is_pinned(target) else STAGED

    def download_staged(self, recorder: Recorder | None = None) -> None:
        if self._has_staged_copy and recorder:
            way = (self.always_staged and recorder.kernel) or recorder.driver
            way.copy(self.pinned, self.device, self.nbytes, recorder.stream)
        elif self._has_staged_copy:
            self._stream.download(self.pinned, self.device, self.nbytes)

    def send(self, target: Value, route: int) -> None:
        """Queue the copy from where TensorRT wrote to the target, if they differ."""
        if not isinstance(target, DeviceView):
            self._stream.download(address_of(target), route, self.nbytes)
        elif self.nbytes and route != target.address:
            copy = self._stream.upload if self.tensor.on_host else self._stream.copy
            copy(target.address, route, self.nbytes)

    def result(self, target: Value | None, route: Route) -> object:
        """Once the stream has been synchronized."""
        if target is None:
            return self.host.copy()
        if isinstance(target, DeviceView):
            return target.array
        if route is STAGED:
            target[...] = self.host
        return target
