"""`simulate`: TensorRT, pycuda and cuda-python without a GPU."""

from __future__ import annotations

import contextlib
import sys
from typing import TYPE_CHECKING, Any, ContextManager, Iterator

from trtcompat import startup
from trtcompat.extras import require, require_onnxruntime
from trtcompat.testing import surfaces
from trtcompat.testing.matrix import check_choices
from trtcompat.testing.plans import Plans, read_stand_ins
from trtcompat.testing.standins import swapped_in
from trtcompat.testing.unsimulated import guard_loading, refuse

if TYPE_CHECKING:
    from trtcompat.testing.gpu.machine import Machine

TENSORRT_PACKAGES = ("tensorrt", "tensorrt_rtx", "tensorrt_lean", "tensorrt_dispatch")

DEVICE_MEMORY = 8 << 30

_machines: list[Machine] = []
_for_good = contextlib.ExitStack()


@contextlib.contextmanager
def simulate(
    version: str,
    *,
    cuda_python: str | None = "12",
    pycuda: bool = True,
    devices: int = 1,
    device_memory: int = DEVICE_MEMORY,
    plans: Plans | None = None,
) -> Iterator[Any]:
    """Stand in for TensorRT, cuda-python, pycuda and torch's CUDA, and yield the `tensorrt` module.

    Models run through onnxruntime on the CPU. Real modules of those names are hidden meanwhile.

    Args:
        version: "8.4", "8.5", "8.6", "10.0", "10.16" or "11.4".
        cuda_python: "11.8", "12" or "13", or None for a machine without it.
        pycuda: whether the machine has pycuda.
        devices: how many GPUs it has.
        device_memory: the size of each in bytes.
        plans: the ONNX model that stands in for each real plan, by their paths.
    """
    require("onnx", extra="onnx", purpose="The simulator")
    require_onnxruntime("The simulator")
    # Imported here, since pytest imports this module on every start.
    from trtcompat.testing.trt.module import tensorrt_modules

    check_choices("simulated TensorRT", [version], surfaces.VERSIONS)
    stand_ins = read_stand_ins(plans or {})
    with simulated_machine(cuda_python, pycuda, devices, device_memory) as machine:
        modules = tensorrt_modules(surfaces.load(version), machine, stand_ins)
        print(
            f"trtcompat: TensorRT {version} is simulated on the CPU; no GPU is used",
            file=sys.stderr,
        )
        with swapped_in(modules, TENSORRT_PACKAGES):
            startup.take_steps()
            yield modules[0]


@contextlib.contextmanager
def simulated_machine(
    cuda_python: str | None, pycuda: bool, devices: int = 1, device_memory: int = DEVICE_MEMORY
) -> Iterator[Machine]:
    """The GPU and the libraries that reach it, without a TensorRT."""
    from trtcompat.shim.cuda.pycuda import make_pycuda
    from trtcompat.shim.importing import ImportHook
    from trtcompat.shim.patching import Patcher
    from trtcompat.testing import torch_cuda
    from trtcompat.testing.gpu.machine import Machine
    from trtcompat.testing.gpu.modules import RELEASES, cuda_modules, driver_module

    check_choices("simulated cuda-python", [cuda_python], [*RELEASES, None])
    machine, patcher = Machine(devices, device_memory), Patcher()
    modules = cuda_modules(machine, cuda_python) if cuda_python else []
    if pycuda:
        modules.append(make_pycuda(driver_module(machine), private_context=True))
    _machines.append(machine)
    try:
        guard_loading(patcher)
        hook = ImportHook(patcher)
        hook.after_import("torch", lambda torch: torch_cuda.adopt(torch, machine, patcher))
        with swapped_in(modules, ("pycuda", "cuda")):
            hook.after_import("pycuda.compiler", _refuse_kernels)
            yield machine
    finally:
        if not sys.is_finalizing():  # where one that lasts for the whole process ends
            patcher.undo()
            _machines.remove(machine)


def _refuse_kernels(compiler: Any) -> None:
    def __init__(*args: object, **kwargs: object) -> None:
        raise refuse("Kernels that pycuda compiles are not simulated.")

    compiler.SourceModule.__init__ = __init__


def simulate_process(version: str, options: dict[str, Any]) -> None:
    """A step for child processes."""
    keep_for_good(simulate(version, **options))


def keep_for_good(simulation: ContextManager[object]) -> None:
    """For the rest of the process, unless it is simulating already."""
    if not _machines:
        _for_good.enter_context(simulation)


def current_machine() -> Machine:
    """The innermost simulation's machine, for tests that inject faults or count calls."""
    return _machines[-1]
