"""One inference, from the addresses of its inputs to those of its outputs."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trtcompat.dtypes import Array
from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.gpu.status import CudaError
from trtcompat.testing.trt.plan import ModelError, Plan, Tensor
from trtcompat.testing.trt.world import Shape


@dataclass
class Launch:
    """Fixed when it is enqueued, as kernel arguments are, so a graph replays these addresses."""

    machine: Machine
    plan: Plan
    settings: dict[str, Shape]  # each input's shape, or a shape tensor's values
    addresses: dict[str, int]
    batch: int  # counts only with implicit batch
    results: dict[str, Array] = field(default_factory=dict)
    milliseconds: float = 0.0

    def compute(self) -> None:
        started = time.perf_counter()
        try:
            self.results = self._run_items() if self.plan.max_batch_size else self._run_item(0)
        except ModelError as error:
            raise CudaError("LAUNCH_FAILED", str(error)) from None
        self.milliseconds = (time.perf_counter() - started) * 1000

    def store(self) -> None:
        results, self.results = self.results, {}
        for name, array in results.items():
            self._memory(name, array.nbytes)[:] = array.reshape(-1).view(np.uint8)

    def run(self) -> None:
        self.compute()
        self.store()

    def _run_items(self) -> dict[str, Array]:
        items = [self._run_item(index) for index in range(self.batch)]
        return {name: np.stack([item[name] for item in items]) for name in items[0]}

    def _run_item(self, item: int) -> dict[str, Array]:
        inputs = self.plan.inputs
        return self.plan.run({t.name: self._read(t, 0 if t.is_broadcast else item) for t in inputs})

    def _read(self, tensor: Tensor, item: int) -> Array:
        setting, dtype = self.settings[tensor.name], tensor.numpy_dtype
        if tensor.is_shape:
            return np.reshape(setting, tensor.shape)
        size = math.prod(setting) * dtype.itemsize
        data = self._memory(tensor.name, size * (item + 1))[size * item :]
        array: Array = data.view(dtype).reshape(setting)
        return array

    def _memory(self, name: str, size: int) -> Any:
        try:
            return self.machine.memory.view(self.addresses[name], size)
        except CudaError as error:
            raise CudaError("ILLEGAL_ADDRESS", f"tensor {name!r}: {error.detail}") from None
