"""The engine, and the objects that it makes."""

from __future__ import annotations

import json

from trtcompat.testing.trt.context import IExecutionContext
from trtcompat.testing.trt.plan import Plan
from trtcompat.testing.trt.queries import EngineQueries
from trtcompat.testing.trt.world import ExecutionContextAllocationStrategy, LayerInformationFormat
from trtcompat.testing.unsimulated import refuse


class EngineInspector:
    execution_context: IExecutionContext | None = None

    def __init__(self, plan: Plan) -> None:
        if plan.verbosity == "DETAILED":
            raise refuse("The details of an engine's layers are not simulated.")
        self.plan = plan

    def get_layer_information(self, layer_index: int, format: LayerInformationFormat) -> str:
        name = self.plan.layers[layer_index]
        return json.dumps(name) if format == "JSON" else f"{name}\n"

    def get_engine_information(self, format: LayerInformationFormat) -> str:
        if self.plan.verbosity == "NONE":
            return ""
        if format != "JSON":
            return "".join(f"{name}\n" for name in self.plan.layers)
        return json.dumps(
            {"Layers": self.plan.layers, "Bindings": [t.name for t in self.plan.tensors]}
        )


class ICudaEngine(EngineQueries):
    def create_execution_context(
        self, strategy: ExecutionContextAllocationStrategy = "STATIC"
    ) -> IExecutionContext:
        return IExecutionContext(self, needs_scratch=strategy == "USER_MANAGED")

    def create_execution_context_without_device_memory(self) -> IExecutionContext:
        return self.create_execution_context("USER_MANAGED")

    def create_engine_inspector(self) -> EngineInspector:
        return EngineInspector(self.plan)
