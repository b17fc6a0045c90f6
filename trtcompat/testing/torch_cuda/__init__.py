"""torch's CUDA tensors on the simulated GPU, with any build of torch.

A CUDA tensor is a CPU tensor whose storage is listed as being on a device. Its `data_ptr` is an
address of the simulated device, behind which lie the very bytes that torch computes with.
"""

from __future__ import annotations

import threading
from typing import Any

from packaging.version import Version

from trtcompat.shim.patching import Patcher
from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.torch_cuda.namespace import Cuda
from trtcompat.testing.torch_cuda.tensors import Tensors
from trtcompat.testing.torch_cuda.unseen import patch_unseen

_RAW_STREAM = "_cuda_getCurrentRawStream"


def adopt(torch: Any, machine: Machine, patcher: Patcher) -> None:
    # Before that, a storage had no lasting Python object to be listed by.
    if Version(getattr(torch, "__version__", "0")).release < (2, 2):
        return
    cuda = Cuda(torch, machine)
    tensors = Tensors(torch, cuda)
    for name, member in cuda.members().items():
        patcher.set(torch.cuda, name, member)
    for name in ("range_push", "range_pop", "mark"):
        patcher.set(torch.cuda.nvtx, name, lambda *message: 0)
    if hasattr(torch._C, _RAW_STREAM):  # a CUDA build's quick way, which triton takes too
        patcher.set(torch._C, _RAW_STREAM, lambda device: cuda.current.stream)
    patch_unseen(torch, cuda, tensors, patcher)

    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            return tensors.call(func, args, kwargs or {})

    _enter_in_every_thread(Mode(), patcher)
    patcher.on_undo(tensors.retire)


def _enter_in_every_thread(mode: Any, patcher: Patcher) -> None:
    start, home = threading.Thread.start, threading.current_thread()

    def start_in_mode(thread: Any) -> None:
        run = thread.run

        def run_in_mode() -> None:
            del thread.run
            with mode:
                run()

        thread.run = run_in_mode
        start(thread)

    def leave() -> None:
        if threading.current_thread() is home:
            mode.__exit__(None, None, None)

    patcher.set(threading.Thread, "start", start_in_mode)
    mode.__enter__()
    patcher.on_undo(leave)
