"""`Builder`: creating networks, the settings of TensorRT 5 to 7, and every way to build."""

from __future__ import annotations

import dataclasses
from typing import Any

from trtcompat.backends.native import (
    Builder,
    Config,
    Member,
    Network,
)
from trtcompat.catalog.releases import FIRST_STRONGLY_TYPED, FIRST_WITHOUT_BINDINGS
from trtcompat.shim import eras, report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.building import flags
from trtcompat.shim.features.building.build import build_plan, needs_translating
from trtcompat.shim.records import (
    BuilderRecord,
)

_OWNER = "Builder"
_EXPLICIT_BATCH = 0b01
_EXPLICIT_PRECISION = 0b10

_FLAG_OF_SETTING = {
    "fp16_mode": "FP16",
    "int8_mode": "INT8",
    "strict_type_constraints": "STRICT_TYPES",
    "refittable": "REFIT",
    "debug_sync": "DEBUG",
}


def apply(shim: Shim) -> None:
    override_create_network(shim)
    _override_building(shim)
    _restore_building(shim)
    for setting in dataclasses.fields(BuilderRecord):
        shim.restore(_OWNER, setting.name, shim.records.builders.stored(setting.name))
    # Only strongly typed releases lack these, and each GPU that they run on has tensor cores.
    for name in ("platform_has_fast_fp16", "platform_has_fast_int8", "platform_has_tf32"):
        shim.restore(_OWNER, name, property(lambda self: True))


def override_create_network(shim: Shim) -> None:
    def create_network(self: Builder, flags: int | Member = 0) -> object:
        return _create_network(shim, self, flags, shim.state.scope.caller_era())

    shim.override(_OWNER, "create_network", create_network)


def _create_network(shim: Shim, builder: Builder, value: int | Member, era: int | None) -> object:
    library = shim.library
    old = eras.has_bindings(era)
    mask = flags.as_mask(value) & flags.NATIVE_BITS
    strong_bit = 0
    if not library.can.implicit_batch:
        strong_bit = flags.bit(library.trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    elif era is not None and not old:
        mask |= _EXPLICIT_BATCH

    # STRONGLY_TYPED took over an old bit: that of EXPLICIT_PRECISION in 10, EXPLICIT_BATCH in 11.
    strong = bool(mask & strong_bit) and not (old and mask & _EXPLICIT_BATCH)
    implicit = old and not (strong or mask & _EXPLICIT_BATCH or library.can.implicit_batch)
    if old and not (strong or library.can.implicit_batch):
        mask &= ~_EXPLICIT_PRECISION
    weak = (
        library.can.strongly_typed and era is not None and era < FIRST_STRONGLY_TYPED and not strong
    )
    # Without the flag, TensorRT warns that it sets it.
    network = library.own(builder).create_network(mask | strong_bit if weak else mask)
    if network is None:
        return None
    net = shim.records.add_network(network, era)
    net.implicit, net.mixes_types = implicit, weak
    if implicit:
        report.hit(_OWNER, "create_network")
    return network


def _override_building(shim: Shim) -> None:
    library = shim.library

    def build_serialized_network(self: Builder, network: Network, config: Config) -> object:
        return build_plan(shim, self, network, config)

    def build_serialized_network_to_stream(
        self: Builder, network: Network, config: Config, writer: Any
    ) -> object:
        if not needs_translating(shim.records.networks.of(network), config):
            return library.own(self).build_serialized_network_to_stream(network, config, writer)
        plan = build_plan(shim, self, network, config)
        return plan is not None and writer.write(bytes(plan)) == plan.nbytes

    def build_engine(self: Builder, network: Network, config: Config) -> object:
        return _build_engine(shim, self, network, config)

    def reset(self: Builder) -> None:
        library.own(self).reset()
        shim.records.builders.set(self, BuilderRecord())

    methods = {
        "build_serialized_network": build_serialized_network,
        "build_serialized_network_to_stream": build_serialized_network_to_stream,
        "build_engine": build_engine,
        "build_engine_with_config": build_engine,
        "reset": reset,
    }
    for name, method in methods.items():
        if library.has(f"{_OWNER}.{name}"):
            shim.override(_OWNER, name, method)
    if shim.installed >= FIRST_WITHOUT_BINDINGS and shim.lacks(_OWNER, "build_engine_with_config"):
        shim.override(_OWNER, "build_engine_with_config", build_engine)


def _restore_building(shim: Shim) -> None:
    def build_engine(self: Builder, network: Network, config: Config) -> object:
        shim.records.configs.of(config).used_by_old_code = True
        return _build_engine(shim, self, network, config)

    def build_cuda_engine(self: Builder, network: Network) -> object:
        return build_engine(self, network, _config_from_settings(shim, self))

    shim.restore(_OWNER, "build_engine", build_engine)
    shim.restore(_OWNER, "build_cuda_engine", build_cuda_engine)


def _build_engine(shim: Shim, builder: Builder, network: Network, config: Config) -> object:
    plan = build_plan(shim, builder, network, config)
    if plan is None:
        return None
    engine = shim.patched.Runtime(builder.logger).deserialize_cuda_engine(plan)
    if engine is not None:
        shim.records.engines.of(engine).era = shim.records.networks.of(network).era
    return engine


def _config_from_settings(shim: Shim, builder: Builder) -> Config:
    settings = shim.records.builders.of(builder)
    config = builder.create_builder_config()
    for setting, flag in _FLAG_OF_SETTING.items():
        if getattr(settings, setting):
            config.set_flag(getattr(shim.patched.BuilderFlag, flag))
    if settings.max_workspace_size:
        config.max_workspace_size = settings.max_workspace_size
    if settings.int8_calibrator is not None:
        config.int8_calibrator = settings.int8_calibrator
    config.avg_timing_iterations = settings.average_find_iterations
    return config
