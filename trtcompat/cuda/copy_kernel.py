"""A kernel that copies between pinned and device memory.

Handing over between kernels and the GPU's copy engine takes longer than a small copy does.
The driver compiles the kernel itself, so no toolkit is needed.
"""

from __future__ import annotations

import ctypes

from trtcompat.cuda.driver import Driver

NAME = b"trtcompat_copy"
WORD = 16
_THREADS = 256
# One word a thread. The oldest target that TensorRT 7 runs on; any later GPU takes it too.
PTX = b"""
.version 6.0
.target sm_30
.address_size 64
.visible .entry trtcompat_copy(.param .u64 target, .param .u64 source, .param .u64 nbytes)
{
    .reg .pred %past_end;
    .reg .u32 %block, %width, %thread, %part<4>;
    .reg .u64 %offset, %end, %to, %from;
    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mov.u32 %thread, %tid.x;
    mad.lo.u32 %thread, %block, %width, %thread;
    mul.wide.u32 %offset, %thread, 16;
    ld.param.u64 %end, [nbytes];
    setp.ge.u64 %past_end, %offset, %end;
    @%past_end ret;
    ld.param.u64 %from, [source];
    ld.param.u64 %to, [target];
    add.u64 %from, %from, %offset;
    add.u64 %to, %to, %offset;
    ld.v4.u32 {%part0, %part1, %part2, %part3}, [%from];
    st.v4.u32 [%to], {%part0, %part1, %part2, %part3};
    ret;
}
\0"""


class CopyKernel:
    """Create and close it with the context current, and while no graph is being captured."""

    def __init__(self, driver: Driver) -> None:
        self._api, self._check = driver.api, driver.check
        doing = "loading the copy kernel"
        self._module = self._check(self._api.cuModuleLoadData(PTX), doing)
        try:
            self._function = self._check(self._api.cuModuleGetFunction(self._module, NAME), doing)
        except BaseException:
            self.close()
            raise

    def copy(self, target: int, source: int, nbytes: int, stream: int) -> None:
        """Queue a copy. It moves whole words, so each buffer starts and ends on one."""
        values = (ctypes.c_uint64 * 3)(target, source, nbytes)
        pointers = (ctypes.c_void_p * 3)(*(ctypes.addressof(values) + 8 * i for i in range(3)))
        grid, block = (-(-nbytes // (WORD * _THREADS)), 1, 1), (_THREADS, 1, 1)
        arguments = self._function, *grid, *block, 0, stream, ctypes.addressof(pointers), 0
        self._check(self._api.cuLaunchKernel(*arguments), "copying to or from the GPU")

    def close(self) -> None:
        self._check(self._api.cuModuleUnload(self._module), "unloading the copy kernel")
