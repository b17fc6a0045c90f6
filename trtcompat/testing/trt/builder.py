"""The builder."""

from __future__ import annotations

from trtcompat.testing.trt.checking import BuildFailure
from trtcompat.testing.trt.compiling import compile_plan
from trtcompat.testing.trt.config import IBuilderConfig, IOptimizationProfile
from trtcompat.testing.trt.engine import ICudaEngine
from trtcompat.testing.trt.network import INetworkDefinition
from trtcompat.testing.trt.plan import Plan
from trtcompat.testing.trt.runtime import Factory
from trtcompat.testing.trt.world import IHostMemory

PHASE = "Building engine"


class Builder(Factory):
    max_batch_size: int = 1

    @property
    def platform_has_tf32(self) -> bool:
        return True

    platform_has_fast_fp16 = platform_has_fast_int8 = platform_has_tf32

    def reset(self) -> None:
        self.max_batch_size = self.max_threads = 1

    def create_network(self, flags: int = 0) -> INetworkDefinition | None:
        if flags >> 1 + max(self.world.enums["NetworkDefinitionCreationFlag"].values()):
            self.log.error("IBuilder::createNetworkV2", f"Unknown network flags {flags}")
            return None
        return INetworkDefinition(self, flags)

    def create_builder_config(self) -> IBuilderConfig:
        return IBuilderConfig(self.log)

    def create_optimization_profile(self) -> IOptimizationProfile:
        return IOptimizationProfile(self.log)

    def build_serialized_network(
        self, network: INetworkDefinition, config: IBuilderConfig
    ) -> IHostMemory | None:
        plan = self._build(network, config)
        return plan.serialize(self.world) if plan else None

    def build_engine(
        self, network: INetworkDefinition, config: IBuilderConfig
    ) -> ICudaEngine | None:
        plan = self._build(network, config)
        return ICudaEngine(self.log, plan) if plan else None

    build_engine_with_config = build_engine

    def _build(self, network: INetworkDefinition, config: IBuilderConfig) -> Plan | None:
        try:
            plan = compile_plan(network, config, self.max_batch_size)
            _report_progress(config, len(plan.layers))
        except BuildFailure as failure:
            kind = "Internal Error" if self.world.major < 10 else "API Usage Error"
            self.log.error("IBuilder::buildSerializedNetwork", str(failure), 4, kind)
            return None
        if config.timing_cache and not config.get_flag("DISABLE_TIMING_CACHE"):
            config.timing_cache.entries.update(layer.kind.encode() for layer in network.layers)
        return plan


def _report_progress(config: IBuilderConfig, steps: int) -> None:
    monitor = config.progress_monitor
    if monitor is None:
        return
    monitor.phase_start(PHASE, None, steps)
    finished = all(monitor.step_complete(PHASE, step) for step in range(steps))
    monitor.phase_finish(PHASE)
    if not finished:
        raise BuildFailure("Build cancelled by the progress monitor")
