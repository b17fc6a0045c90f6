"""`IBuilderConfig`. What TensorRT would reject or misread is noted, for the build to act on."""

from __future__ import annotations

from typing import Any

from trtcompat.shim import report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.building import flags
from trtcompat.shim.records import CONFIGS, ConfigRecord, config_record, stored

_OWNER = "IBuilderConfig"

# TensorRT-RTX 1.4 has these members, and fails any build that sets one.
_NEED_WEAK_TYPING = frozenset(
    {"FP16", "BF16", "FP8", "FP4", "INT8", "INT4"}
    | {"OBEY_PRECISION_CONSTRAINTS", "PREFER_PRECISION_CONSTRAINTS"}
)


def install(shim: Shim) -> None:
    for step in (_override_flags, _override_mask, _override_tactic_sources, _override_bookkeeping):
        shim.once(step)
    if shim.library.has("PreviewFeature"):
        shim.once(_override_preview_features)
    _restore_workspace(shim)
    _restore_calibration(shim)
    shim.restore(_OWNER, "min_timing_iterations", stored(config_record, "min_timing_iterations"))


def _held_back(shim: Shim) -> dict[int, str]:
    """The names, by number, of the flags that TensorRT must not see."""
    library = shim.library
    return {
        int(member): name
        for name, member in shim.trt.BuilderFlag.__members__.items()
        if not library.has(f"BuilderFlag.{member.name}")
        or (library.can.strongly_typed and name in _NEED_WEAK_TYPING)
    }


def _override_flags(shim: Shim) -> None:
    library, enum = shim.library, shim.trt.BuilderFlag

    def held_name(flag: Any) -> str | None:
        return _held_back(shim).get(int(flag)) if isinstance(flag, enum) else None

    def set_flag(self: Any, flag: Any) -> None:
        name = held_name(flag)
        if name is None:
            library.own(self).set_flag(flag)
        else:
            config_record(self).flags.add(name)

    def clear_flag(self: Any, flag: Any) -> None:
        name = held_name(flag)
        if name is None:
            library.own(self).clear_flag(flag)
        else:
            config_record(self).flags.discard(name)

    def get_flag(self: Any, flag: Any) -> Any:
        name = held_name(flag)
        if name is None:
            return library.own(self).get_flag(flag)
        return name in config_record(self).flags

    shim.override_all(_OWNER, set_flag, clear_flag, get_flag)


def _override_mask(shim: Shim) -> None:
    library, enum = shim.library, shim.trt.BuilderFlag

    def get_mask(self: Any) -> Any:
        held = (flags.bit(enum.__members__[name]) for name in config_record(self).flags)
        return library.own(self).flags | sum(held)

    def set_mask(self: Any, value: Any) -> None:
        mask = flags.as_mask(value)
        held = {number: name for number, name in _held_back(shim).items() if mask >> number & 1}
        library.own(self).flags = mask - sum(1 << number for number in held)
        config_record(self).flags = set(held.values())
        if held:
            report.hit(_OWNER, "flags")

    shim.override(_OWNER, "flags", property(get_mask, set_mask))


def _override_tactic_sources(shim: Shim) -> None:
    own = shim.library.own

    def set_tactic_sources(self: Any, tactic_sources: Any) -> Any:
        mask = flags.as_mask(tactic_sources)
        config_record(self).tactic_sources = mask & ~flags.NATIVE_BITS
        return own(self).set_tactic_sources(mask & flags.own_bits(shim, "TacticSource"))

    def get_tactic_sources(self: Any) -> Any:
        return own(self).get_tactic_sources() | config_record(self).tactic_sources

    shim.override(_OWNER, "set_tactic_sources", set_tactic_sources)
    shim.override(_OWNER, "get_tactic_sources", get_tactic_sources)


def _override_preview_features(shim: Shim) -> None:
    own = shim.library.own

    def set_preview_feature(self: Any, feature: Any, enable: bool) -> None:
        if int(feature) < flags.FIRST_SPARE_NUMBER:
            own(self).set_preview_feature(feature, enable)
        elif enable:
            config_record(self).preview_features.add(int(feature))
        else:
            config_record(self).preview_features.discard(int(feature))

    def get_preview_feature(self: Any, feature: Any) -> Any:
        if int(feature) < flags.FIRST_SPARE_NUMBER:
            return own(self).get_preview_feature(feature)
        return int(feature) in config_record(self).preview_features

    shim.override(_OWNER, "set_preview_feature", set_preview_feature)
    shim.override(_OWNER, "get_preview_feature", get_preview_feature)


def _override_bookkeeping(shim: Shim) -> None:
    """Profiles have no getter, and several getters of TensorRT-RTX log a fatal error."""
    own = shim.library.own

    def __setattr__(self: Any, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)
        if name != "flags" and shim.library.has(f"{_OWNER}.{name}"):
            config_record(self).assigned[name] = value

    def add_optimization_profile(self: Any, profile: Any) -> Any:
        index = own(self).add_optimization_profile(profile)
        if index >= 0:
            config_record(self).profiles.append(profile)
        return index

    def set_timing_cache(self: Any, cache: Any, ignore_mismatch: bool) -> Any:
        accepted = own(self).set_timing_cache(cache, ignore_mismatch)
        if accepted:
            config_record(self).timing_cache = cache
        return accepted

    def reset(self: Any) -> None:
        own(self).reset()
        CONFIGS.set(self, ConfigRecord())

    shim.override_all(_OWNER, __setattr__, add_optimization_profile, set_timing_cache, reset)


def _restore_workspace(shim: Shim) -> None:
    own, pool = shim.library.own, shim.library.trt.MemoryPoolType.WORKSPACE

    def set_workspace(self: Any, size: int) -> None:
        own(self).set_memory_pool_limit(pool, size)
        config_record(self).used_by_old_code = True

    workspace = property(lambda self: own(self).get_memory_pool_limit(pool), set_workspace)
    shim.restore(_OWNER, "max_workspace_size", workspace)


def _restore_calibration(shim: Shim) -> None:
    def set_calibration_profile(self: Any, profile: Any) -> bool:
        config_record(self).calibration_profile = profile
        return True

    def get_calibration_profile(self: Any) -> Any:
        return config_record(self).calibration_profile

    # Their one flag, CALIBRATE_BEFORE_FUSION, describes what calibrating an ONNX graph does anyway.
    def set_quantization_flag(self: Any, flag: Any) -> None:
        config_record(self).quantization_flags |= flags.bit(flag)

    def clear_quantization_flag(self: Any, flag: Any) -> None:
        config_record(self).quantization_flags &= ~flags.bit(flag)

    def get_quantization_flag(self: Any, flag: Any) -> bool:
        return bool(config_record(self).quantization_flags & flags.bit(flag))

    shim.restore_all(
        _OWNER,
        set_calibration_profile,
        get_calibration_profile,
        set_quantization_flag,
        clear_quantization_flag,
        get_quantization_flag,
    )
    for name in ("int8_calibrator", "quantization_flags"):
        shim.restore(_OWNER, name, stored(config_record, name))
