"""The real builder of TensorRT-RTX, which needs no GPU, on a simulated machine."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Iterator

from trtcompat import startup
from trtcompat.extras import require
from trtcompat.shim.patching import Patcher
from trtcompat.testing.simulation import keep_for_good, simulated_machine
from trtcompat.testing.unsimulated import BUILT, refuse


@contextlib.contextmanager
def real_builder(cuda_python: str | None = "12", pycuda: bool = True) -> Iterator[None]:
    """`import tensorrt` gives TensorRT-RTX, which stops where a plan would be loaded."""
    rtx = require("tensorrt_rtx", extra="rtx", purpose="Testing on the real builder")
    build, built = rtx.Builder.build_serialized_network, set()

    def build_serialized_network(builder: Any, *args: Any, **kwargs: Any) -> Any:
        plan = build(builder, *args, **kwargs)
        if plan is not None:
            built.add(hash(bytes(plan)))
        return plan

    def deserialize_cuda_engine(runtime: Any, serialized_engine: Any) -> None:
        is_new = hash(bytes(memoryview(serialized_engine))) in built
        raise refuse(BUILT if is_new else "The real builder cannot load a plan.")

    with contextlib.ExitStack() as exits:
        patcher = Patcher()
        exits.callback(patcher.undo)
        exits.enter_context(simulated_machine(cuda_python=cuda_python, pycuda=pycuda))
        patcher.set_item(sys.modules, "tensorrt", rtx)
        patcher.set(rtx.Builder, "build_serialized_network", build_serialized_network)
        patcher.set(rtx.Runtime, "deserialize_cuda_engine", deserialize_cuda_engine)
        startup.take_steps()
        yield


def real_builder_process(options: dict[str, Any]) -> None:
    """A step for child processes."""
    keep_for_good(real_builder(**options))
