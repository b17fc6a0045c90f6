"""`Builder`: the settings of TensorRT 5 to 7, and every way to build."""

from __future__ import annotations

import dataclasses
from typing import Any

from trtcompat.backends.native import Builder, Config, Network
from trtcompat.builder.built_engine import load_built
from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS
from trtcompat.shim.core import Shim
from trtcompat.shim.features.building.build import build_plan, needs_translating
from trtcompat.shim.records import BuilderRecord

_OWNER = "Builder"
_ABSENT = object()

_FLAG_OF_SETTING = {
    "fp16_mode": "FP16",
    "int8_mode": "INT8",
    "strict_type_constraints": "STRICT_TYPES",
    "refittable": "REFIT",
    "debug_sync": "DEBUG",
}


def apply(shim: Shim) -> None:
    _override_building(shim)
    _restore_building(shim)
    for setting in dataclasses.fields(BuilderRecord):
        shim.restore(_OWNER, setting.name, shim.records.builders.stored(setting.name))
    # Only strongly typed releases lack these, and each GPU that they run on has tensor cores.
    for name in ("platform_has_fast_fp16", "platform_has_fast_int8", "platform_has_tf32"):
        shim.restore(_OWNER, name, property(lambda self: True))


def _override_building(shim: Shim) -> None:
    library = shim.library

    def build_serialized_network(
        self: Builder, network: Network, config: Config, kernel_text: object = _ABSENT
    ) -> object:
        more = () if kernel_text is _ABSENT else (kernel_text,)
        return build_plan(shim, self, network, config, *more)

    def build_serialized_network_to_stream(
        self: Builder, network: Network, config: Config, writer: Any
    ) -> object:
        if not needs_translating(shim.records.networks.of(network), config):
            return library.unpatched(self).build_serialized_network_to_stream(
                network, config, writer
            )
        plan = build_plan(shim, self, network, config)
        return plan is not None and writer.write(bytes(plan)) == plan.nbytes

    def build_engine(self: Builder, network: Network, config: Config) -> object:
        return _build_engine(shim, self, network, config)

    def build_engine_with_config(self: Builder, network: Network, config: Config) -> object:
        has_own = library.has(f"{_OWNER}.build_engine_with_config")
        if has_own and not needs_translating(shim.records.networks.of(network), config):
            return library.unpatched(self).build_engine_with_config(network, config)
        return _build_engine(shim, self, network, config)

    def reset(self: Builder) -> None:
        library.unpatched(self).reset()
        shim.records.builders.set(self, BuilderRecord())

    methods = {
        "build_serialized_network": build_serialized_network,
        "build_serialized_network_to_stream": build_serialized_network_to_stream,
        "build_engine": build_engine,
        "build_engine_with_config": build_engine_with_config,
        "reset": reset,
    }
    for name, method in methods.items():
        if library.has(f"{_OWNER}.{name}"):
            shim.override(_OWNER, name, method)
    if shim.installed >= FIRST_WITHOUT_BINDINGS and shim.lacks(_OWNER, "build_engine_with_config"):
        shim.override(_OWNER, "build_engine_with_config", build_engine_with_config)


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
    core = shim.records.configs.of(config).assigned.get("DLA_core", -1)
    engine = load_built(shim.library, shim.patched.Runtime(builder.logger), plan, core)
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
