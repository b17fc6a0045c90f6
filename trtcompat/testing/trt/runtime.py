"""The runtime and the plugin registry."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from trtcompat.testing.gpu.status import CudaError
from trtcompat.testing.trt.engine import ICudaEngine
from trtcompat.testing.trt.plan import BadPlanError, deserialize
from trtcompat.testing.trt.standing_in import plan_for
from trtcompat.testing.trt.stock import NOTHING_FOUND, note_missing_plugin
from trtcompat.testing.trt.world import HasLog, ILogger, Log, PluginFieldType, World
from trtcompat.testing.unsimulated import caller_outside, excuse, refuse

NO_HOST_CODE = (
    "Cannot deserialize engine with lean runtime since IRuntime::getEngineHostCodeAllowed() is "
    "false."
)


class IPluginRegistry:
    """Always empty: plugins are GPU code."""

    def __init__(self, world: World) -> None:
        self.world = world

    @property
    def all_creators(self) -> list[Any]:
        if not caller_outside("trtcompat.testing").startswith("trtcompat."):
            excuse("The list of NVIDIA's plugins is not simulated.", NOTHING_FOUND)
        return []

    plugin_creator_list = all_creators_recursive = all_creators

    def get_creator(self, name: str, version: str, namespace: str = "") -> None:
        note_missing_plugin(self.world, name)

    def get_plugin_creator(self, type: str, version: str, plugin_namespace: str = "") -> None:
        note_missing_plugin(self.world, type)

    def load_library(self, plugin_path: str) -> None:
        raise refuse(f"The compiled plugins in {plugin_path} are not simulated.")


class Factory(HasLog):
    """What the builder and the runtime have in common."""

    max_threads: int = 1

    def __init__(self, world: World, logger: ILogger) -> None:
        self.world = world
        self.log = Log(world, logger)
        try:
            with world.machine.exclusive():
                world.machine.runtime_context()
        except CudaError as error:
            self.log.send("ERROR", f"CUDA initialization failure with error: {error.code}.")
            raise TypeError("pybind11::init(): factory function returned nullptr") from None

    @property
    def logger(self) -> ILogger:
        return self.log.logger

    @property
    def num_DLA_cores(self) -> int:
        return 0

    def get_plugin_registry(self) -> IPluginRegistry:
        return IPluginRegistry(self.world)


class Runtime(Factory):
    DLA_core: int = -1
    engine_host_code_allowed: bool = False

    def deserialize_cuda_engine(self, serialized_engine: bytes) -> ICudaEngine | None:
        stand_in = self.world.stand_ins.get(serialized_engine)
        try:
            plan = (
                plan_for(stand_in, self) if stand_in else deserialize(serialized_engine, self.world)
            )
            if plan.has_host_code and not self.engine_host_code_allowed:
                raise BadPlanError(NO_HOST_CODE, 4)
            # An engine keeps the recorder that its runtime had when it was loaded.
            return ICudaEngine(copy.copy(self.log), plan)
        except BadPlanError as error:
            self.log.error("IRuntime::deserializeCudaEngine", *error.args)
            return None


class PluginField:
    def __init__(
        self, world: World, name: str = "", data: Any = b"", type: PluginFieldType = "UNKNOWN"
    ) -> None:
        self._name, self._type = name, type
        self._buffer = np.asarray(memoryview(data)).reshape(-1)

    @property
    def name(self) -> str:
        return self._name

    @property
    def type(self) -> PluginFieldType:
        return self._type

    @property
    def size(self) -> int:
        return self._buffer.size

    @property
    def data(self) -> Any:
        """The bytes are read as the field's type, whatever the array's was."""
        dtype = self._type.lower() if self._type[-1].isdigit() else "int8"
        return np.frombuffer(self._buffer.tobytes(), dtype, self.size)


class PluginFieldCollection:
    def __init__(self, world: World, fields: Any = ()) -> None:
        self._fields = list(fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getitem__(self, index: int) -> Any:
        return self._fields[index]

    def __iter__(self) -> Any:
        return iter(self._fields)

    def append(self, x: Any) -> None:
        self._fields.append(x)

    def extend(self, L: Any) -> None:
        self._fields.extend(L)
