"""Converting between int32 and int64 on the device, in the caller's CUDA context and stream.

The driver compiles the kernels itself, so no toolkit is needed.
"""

from __future__ import annotations

import contextlib
import ctypes
from typing import Any

from trtcompat.cuda.driver import Driver
from trtcompat.errors import TrtCompatError

WIDEN, NARROW = b"trtcompat_widen", b"trtcompat_narrow"
_THREADS = 256
_MAPPED_IN_EVERY_CONTEXT = 3

# One element a thread. Narrowing stores any value that does not fit at `misfit`; that is never 0.
_ENTRY = b"""
.visible .entry %s(.param .u64 target, .param .u64 source, .param .u64 count, .param .u64 misfit)
{
    .reg .pred p;
    .reg .u32 block, width, thread, small;
    .reg .u64 index, end, to, from, large, back;
    mov.u32 block, %%ctaid.x;
    mov.u32 width, %%ntid.x;
    mov.u32 thread, %%tid.x;
    cvt.u64.u32 index, thread;
    mad.wide.u32 index, block, width, index;
    ld.param.u64 end, [count];
    setp.ge.u64 p, index, end;
    @p ret;
    ld.param.u64 from, [source];
    ld.param.u64 to, [target];
    %s
    ret;
}
"""
_WIDENING = b"""
    mad.lo.u64 from, index, 4, from;
    mad.lo.u64 to, index, 8, to;
    ld.u32 small, [from];
    cvt.s64.s32 large, small;
    st.u64 [to], large;
"""
_NARROWING = b"""
    mad.lo.u64 from, index, 8, from;
    mad.lo.u64 to, index, 4, to;
    ld.u64 large, [from];
    cvt.u32.u64 small, large;
    st.u32 [to], small;
    cvt.s64.s32 back, small;
    setp.ne.u64 p, back, large;
    ld.param.u64 to, [misfit];
    @p st.u64 [to], large;
"""
PTX = b".version 6.0\n.target sm_30\n.address_size 64\n%s%s\0" % (
    _ENTRY % (WIDEN, _WIDENING),
    _ENTRY % (NARROW, _NARROWING),
)


class IntConverter:
    """The kernels, and int64 buffers for a fixed number of tensors, known by their positions."""

    def __init__(self, driver: Driver, tensors: int) -> None:
        self._api, self._check = api, check = driver.api, driver.check
        doing = "preparing the conversion between int32 and int64"
        self._context = check(api.cuCtxGetCurrent(), doing)
        self._resources = contextlib.ExitStack()
        module = check(api.cuModuleLoadData(PTX), doing)
        self._resources.callback(api.cuModuleUnload, module)
        self._widen, self._narrow = (
            check(api.cuModuleGetFunction(module, name), doing) for name in (WIDEN, NARROW)
        )
        host = int(check(api.cuMemHostAlloc(8 * tensors, _MAPPED_IN_EVERY_CONTEXT), doing))
        self._resources.callback(api.cuMemFreeHost, host)
        self._misfits = (ctypes.c_int64 * tensors).from_address(host)
        self._misfits[:] = [0] * tensors
        self._buffers = [(0, 0)] * tensors
        self._values = (ctypes.c_uint64 * 4)()
        first = ctypes.addressof(self._values)
        self._pointers = (ctypes.c_void_p * 4)(*range(first, first + 32, 8))

    def buffer(self, tensor: int, count: int) -> int:
        """The address of room for `count` int64 values. It changes only when it has to grow."""
        address, room = self._buffers[tensor]
        if count > room or not address:
            room = max(count, 2 * room, 1)
            address = int(self._check(self._api.cuMemAlloc(8 * room), "allocating an int64 buffer"))
            # The smaller one stays, since queued work or a captured graph may still use it.
            self._resources.callback(self._api.cuMemFree, address)
            self._buffers[tensor] = address, room
        return address

    def widen(self, tensor: int, source: int, count: int, stream: int) -> int:
        """Queue a copy of int32 values into the tensor's buffer, and return its address."""
        target = self.buffer(tensor, count)
        self._launch(self._widen, (target, source, count, 0), stream)
        return target

    def narrow(self, tensor: int, target: int, count: int, stream: int) -> None:
        """Queue a copy of the tensor's buffer as int32 values. `misfit` tells how that went."""
        misfit = ctypes.addressof(self._misfits) + 8 * tensor
        self._launch(self._narrow, (target, self._buffers[tensor][0], count, misfit), stream)

    def wait(self, stream: int) -> None:
        """Wait for what was queued, unless the stream is being captured into a graph."""
        doing = "converting between int32 and int64"
        if not int(self._check(self._api.cuStreamIsCapturing(stream), doing)):
            self._check(self._api.cuStreamSynchronize(stream), doing)

    def take_misfit(self, tensor: int) -> int | None:
        """A value that finished work could not narrow, if there was one since the last call."""
        value: int = self._misfits[tensor]
        if value:
            self._misfits[tensor] = 0
        return value or None

    def close(self) -> None:
        """Free everything, unless that went with the CUDA context."""
        with contextlib.suppress(TrtCompatError):
            self._check(self._api.cuCtxPushCurrent(self._context), "closing")
            self._resources.close()
            self._api.cuCtxPopCurrent()

    def _launch(self, kernel: Any, values: tuple[int, int, int, int], stream: int) -> None:
        count = values[2]
        if count:
            self._values[:] = list(values)
            sizes = -(-count // _THREADS), 1, 1, _THREADS, 1, 1
            parameters = ctypes.addressof(self._pointers)
            launched = self._api.cuLaunchKernel(kernel, *sizes, 0, stream, parameters, 0)
            self._check(launched, "converting between int32 and int64")
