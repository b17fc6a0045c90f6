"""The driver's calls for kernels. The only kernel that is simulated is trtcompat's own."""

from __future__ import annotations

import ctypes
from typing import Any, SupportsInt

from trtcompat.cuda import copy_kernel
from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.gpu.status import CudaError
from trtcompat.testing.gpu.streams import Work
from trtcompat.testing.gpu.types import DRIVER


class Module:
    """Its handle stands for its one function too."""


class Kernels:
    machine: Machine

    def cuModuleLoadData(self, image: Any) -> Any:
        if image is not copy_kernel.PTX:
            raise NotImplementedError("CUDA kernels are not simulated")
        self.machine.refuse_while_capturing()
        return DRIVER["CUmodule"](self.machine.register(Module()))

    def cuModuleUnload(self, hmod: SupportsInt) -> None:
        self.machine.refuse_while_capturing()
        self.machine.remove(hmod, Module)

    def cuModuleGetFunction(self, hmod: SupportsInt, name: bytes) -> Any:
        self.machine.lookup(hmod, Module)
        return DRIVER["CUfunction"](int(hmod))

    def cuLaunchKernel(
        self,
        f: SupportsInt,
        gridDimX: int,
        gridDimY: int,
        gridDimZ: int,
        blockDimX: int,
        blockDimY: int,
        blockDimZ: int,
        sharedMemBytes: int,
        hStream: Any,
        kernelParams: int,
        extra: Any,
    ) -> None:
        machine, stream = self.machine, self.machine.stream(hStream)
        pointers = (ctypes.c_size_t * 3).from_address(kernelParams)
        target, source, nbytes = (ctypes.c_uint64.from_address(p).value for p in pointers)
        moved = min(nbytes + -nbytes % copy_kernel.WORD, gridDimX * blockDimX * copy_kernel.WORD)
        if not moved or (target | source) % copy_kernel.WORD:
            raise CudaError("INVALID_VALUE")

        def check_loaded() -> None:
            machine.lookup(f, Module)

        stream.submit(Work(lambda: None, check_loaded))
        machine.copy(target, source, moved, stream)
