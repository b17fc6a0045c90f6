"""`Builder`: creating networks, the settings of TensorRT 5 to 7, and every way to build."""

from __future__ import annotations

import dataclasses
from typing import Any

from trtcompat.shim import eras, report, scope
from trtcompat.shim.core import Shim
from trtcompat.shim.features.building import flags
from trtcompat.shim.features.building.build import build_plan, needs_translating
from trtcompat.shim.objects import set_era
from trtcompat.shim.records import (
    BUILDERS,
    GRAPHS,
    BuilderRecord,
    Graph,
    builder_record,
    config_record,
    graph_of,
    stored,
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


def install(shim: Shim) -> None:
    shim.once(override_create_network)
    shim.once(_override_building)
    _restore_building(shim)
    for setting in dataclasses.fields(BuilderRecord):
        shim.restore(_OWNER, setting.name, stored(builder_record, setting.name))
    # Only strongly typed releases lack these, and each GPU that they run on has tensor cores.
    for name in ("platform_has_fast_fp16", "platform_has_fast_int8", "platform_has_tf32"):
        shim.restore(_OWNER, name, property(lambda self: True))


def override_create_network(shim: Shim) -> None:
    def create_network(self: Any, flags: Any = 0) -> Any:
        return _create_network(shim, self, flags, scope.caller_era())

    shim.override(_OWNER, "create_network", create_network)


def _create_network(shim: Shim, builder: Any, value: Any, era: int | None) -> Any:
    library = shim.library
    old = eras.has_bindings(era)
    mask = flags.as_mask(value) & flags.NATIVE_BITS
    strong_bit = 0
    if not library.can.bindings:
        strong_bit = flags.bit(library.trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    elif era is not None and not old:
        mask |= _EXPLICIT_BATCH

    # STRONGLY_TYPED took over an old bit: that of EXPLICIT_PRECISION in 10, EXPLICIT_BATCH in 11.
    strong = bool(mask & strong_bit) and not (old and mask & _EXPLICIT_BATCH)
    implicit = old and not (strong or mask & _EXPLICIT_BATCH or library.can.bindings)
    if old and not (strong or library.can.bindings):
        mask &= ~_EXPLICIT_PRECISION
    weak = library.can.strongly_typed and era is not None and era <= 10 and not strong
    # Without the flag, TensorRT warns that it sets it.
    network = library.own(builder).create_network(mask | strong_bit if weak else mask)
    if network is None:
        return None
    graph = GRAPHS.set(network, Graph(library, network, era))
    graph.implicit, graph.mixes_types = implicit, weak
    if implicit:
        report.hit(_OWNER, "create_network")
    return network


def _override_building(shim: Shim) -> None:
    library = shim.library

    def build_serialized_network(self: Any, network: Any, config: Any) -> Any:
        return build_plan(shim, self, network, config)

    def build_serialized_network_to_stream(
        self: Any, network: Any, config: Any, writer: Any
    ) -> Any:
        if not needs_translating(graph_of(library, network), config):
            return library.own(self).build_serialized_network_to_stream(network, config, writer)
        plan = build_plan(shim, self, network, config)
        return plan is not None and writer.write(bytes(plan)) == plan.nbytes

    def build_engine(self: Any, network: Any, config: Any) -> Any:
        return _build_engine(shim, self, network, config)

    def reset(self: Any) -> None:
        library.own(self).reset()
        BUILDERS.set(self, BuilderRecord())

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
    if not library.can.bindings and shim.lacks(_OWNER, "build_engine_with_config"):
        shim.override(_OWNER, "build_engine_with_config", build_engine)


def _restore_building(shim: Shim) -> None:
    def build_engine(self: Any, network: Any, config: Any) -> Any:
        config_record(config).used_by_old_code = True
        return _build_engine(shim, self, network, config)

    def build_cuda_engine(self: Any, network: Any) -> Any:
        return build_engine(self, network, _config_from_settings(shim, self))

    shim.restore(_OWNER, "build_engine", build_engine)
    shim.restore(_OWNER, "build_cuda_engine", build_cuda_engine)


def _build_engine(shim: Shim, builder: Any, network: Any, config: Any) -> Any:
    plan = build_plan(shim, builder, network, config)
    if plan is None:
        return None
    engine = shim.trt.Runtime(builder.logger).deserialize_cuda_engine(plan)
    return set_era(engine, graph_of(shim.library, network).era)


def _config_from_settings(shim: Shim, builder: Any) -> Any:
    settings = builder_record(builder)
    config = builder.create_builder_config()
    for setting, flag in _FLAG_OF_SETTING.items():
        if getattr(settings, setting):
            config.set_flag(getattr(shim.trt.BuilderFlag, flag))
    if settings.max_workspace_size:
        config.max_workspace_size = settings.max_workspace_size
    if settings.int8_calibrator is not None:
        config.int8_calibrator = settings.int8_calibrator
    config.avg_timing_iterations = settings.average_find_iterations
    return config
