"""The driver's calls for kernels. Only trtcompat's own kernels are simulated."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple, SupportsInt

import numpy as np

from trtcompat.cuda import copy_kernel, int_widths
from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.gpu.status import CudaError
from trtcompat.testing.gpu.streams import Stream, Work
from trtcompat.testing.gpu.types import DRIVER


class Module:
    """Loaded code."""


class Function(NamedTuple):
    module: int
    name: bytes


class Kernels:
    machine: Machine

    def cuModuleLoadData(self, image: Any) -> Any:
        if image is not copy_kernel.PTX and image is not int_widths.PTX:
            raise NotImplementedError("CUDA kernels are not simulated")
        self.machine.refuse_while_capturing()
        return DRIVER["CUmodule"](self.machine.register(Module()))

    def cuModuleUnload(self, hmod: SupportsInt) -> None:
        self.machine.refuse_while_capturing()
        self.machine.remove(hmod, Module)
        for handle, thing in list(self.machine.objects.items()):
            if isinstance(thing, Function) and thing.module == int(hmod):
                self.machine.remove(handle, Function)

    def cuModuleGetFunction(self, hmod: SupportsInt, name: bytes) -> Any:
        self.machine.lookup(hmod, Module)
        return DRIVER["CUfunction"](self.machine.register(Function(int(hmod), name)))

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
        function, threads = machine.lookup(f, Function), gridDimX * blockDimX

        def check_loaded() -> None:
            machine.lookup(function.module, Module)

        stream.submit(Work(lambda: None, check_loaded))
        if function.name == copy_kernel.NAME:
            self._copy_words(stream, threads, *_arguments(kernelParams, 3))
        else:
            self._convert_ints(stream, threads, function.name, *_arguments(kernelParams, 4))

    def _copy_words(self, stream: Stream, threads: int, *arguments: int) -> None:
        target, source, nbytes = arguments
        moved = min(nbytes + -nbytes % copy_kernel.WORD, threads * copy_kernel.WORD)
        if not moved or (target | source) % copy_kernel.WORD:
            raise CudaError("INVALID_VALUE")
        self.machine.copy(target, source, moved, stream)

    def _convert_ints(self, stream: Stream, threads: int, name: bytes, *arguments: int) -> None:
        target, source, count, misfit = arguments
        memory, widths = self.machine.memory, (4, 8) if name == int_widths.WIDEN else (8, 4)

        def run() -> None:
            values = memory.view(source, min(count, threads) * widths[0]).view(f"i{widths[0]}")
            converted = values.astype(f"i{widths[1]}")
            memory.write(target, converted.view(np.uint8))
            if (converted != values).any():
                memory.write(misfit, values[converted != values][:1].view(np.uint8))

        stream.submit(Work(run))


def _arguments(address: int, count: int) -> list[int]:
    pointers = (ctypes.c_size_t * count).from_address(address)
    return [ctypes.c_uint64.from_address(pointer).value for pointer in pointers]
