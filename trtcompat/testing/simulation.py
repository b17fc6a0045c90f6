"""`simulate`: TensorRT, pycuda and cuda-python without a GPU."""

from __future__ import annotations

import contextlib
import sys
from typing import TYPE_CHECKING, Any, Iterator

from trtcompat.extras import require, require_onnxruntime
from trtcompat.testing import surfaces
from trtcompat.testing.matrix import check_choices
from trtcompat.testing.standins import swapped_in

if TYPE_CHECKING:
    from trtcompat.testing.gpu.machine import Machine

PACKAGES = frozenset(
    {"tensorrt", "tensorrt_rtx", "tensorrt_lean", "tensorrt_dispatch", "pycuda", "cuda"}
)

_machines: list[Machine] = []


@contextlib.contextmanager
def simulate(
    version: str,
    *,
    cuda_python: str | None = "12",
    pycuda: bool = True,
    devices: int = 1,
    device_memory: int = 8 << 30,
) -> Iterator[Any]:
    """Stand in for TensorRT, cuda-python and pycuda, and yield the `tensorrt` module.

    Models run through onnxruntime on the CPU. Real modules of those names are hidden meanwhile.

    Args:
        version: "8.4", "8.5", "8.6", "10.0", "10.16" or "11.4".
        cuda_python: "11.8", "12" or "13", or None for a machine without it.
        pycuda: whether the machine has pycuda.
        devices: how many GPUs it has.
        device_memory: the size of each in bytes.
    """
    require("onnx", extra="onnx", purpose="The simulator")
    require_onnxruntime("The simulator")
    # Imported here, since pytest imports this module on every start.
    from trtcompat.shim.cuda.pycuda import make_pycuda
    from trtcompat.testing.gpu.machine import Machine
    from trtcompat.testing.gpu.modules import RELEASES, cuda_modules, driver_module
    from trtcompat.testing.trt.module import tensorrt_module

    check_choices("simulated TensorRT", [version], surfaces.VERSIONS)
    check_choices("simulated cuda-python", [cuda_python], [*RELEASES, None])
    machine = Machine(devices, device_memory)
    tensorrt = tensorrt_module(surfaces.load(version), machine)
    modules = [tensorrt]
    if cuda_python:
        modules += cuda_modules(machine, cuda_python)
    if pycuda:
        modules.append(make_pycuda(driver_module(machine), private_context=True))
    print(f"trtcompat: TensorRT {version} is simulated on the CPU; no GPU is used", file=sys.stderr)
    _machines.append(machine)
    try:
        with swapped_in(modules, PACKAGES):
            yield tensorrt
    finally:
        _machines.remove(machine)


def current_machine() -> Machine:
    """The innermost simulation's machine, for tests that inject faults or count calls."""
    return _machines[-1]
