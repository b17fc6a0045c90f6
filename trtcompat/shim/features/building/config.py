"""`IBuilderConfig`. What TensorRT would reject or misread is noted, for the build to act on."""

from __future__ import annotations

from trtcompat.backends.native import Config, Member, Profile
from trtcompat.shim import report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.building import flags
from trtcompat.shim.records import ConfigRecord

_OWNER = "IBuilderConfig"

# TensorRT-RTX 1.4 has these members, and fails any build that sets one.
_NEED_WEAK_TYPING = frozenset(
    {"FP16", "BF16", "FP8", "FP4", "INT8", "INT4"}
    | {"OBEY_PRECISION_CONSTRAINTS", "PREFER_PRECISION_CONSTRAINTS"}
)


def apply(shim: Shim) -> None:
    _override_flags(shim)
    _override_mask(shim)
    _override_tactic_sources(shim)
    _override_bookkeeping(shim)
    if shim.library.has("PreviewFeature"):
        _override_preview_features(shim)
    _restore_workspace(shim)
    _restore_calibration(shim)
    shim.restore(
        _OWNER, "min_timing_iterations", shim.records.configs.stored("min_timing_iterations")
    )


def _held_back(shim: Shim) -> dict[int, str]:
    """The names, by number, of the flags that TensorRT must not see."""
    library = shim.library
    return {
        int(member): name
        for name, member in shim.patched.BuilderFlag.__members__.items()
        if not library.has(f"BuilderFlag.{member.name}")
        or (library.can.strongly_typed and name in _NEED_WEAK_TYPING)
    }


def _override_flags(shim: Shim) -> None:
    library, enum = shim.library, shim.patched.BuilderFlag

    def held_name(flag: Member) -> str | None:
        return _held_back(shim).get(int(flag)) if isinstance(flag, enum) else None

    def set_flag(self: Config, flag: Member) -> None:
        name = held_name(flag)
        if name is None:
            library.unpatched(self).set_flag(flag)
        else:
            shim.records.configs.of(self).flags.add(name)

    def clear_flag(self: Config, flag: Member) -> None:
        name = held_name(flag)
        if name is None:
            library.unpatched(self).clear_flag(flag)
        else:
            shim.records.configs.of(self).flags.discard(name)

    def get_flag(self: Config, flag: Member) -> object:
        name = held_name(flag)
        if name is None:
            return library.unpatched(self).get_flag(flag)
        return name in shim.records.configs.of(self).flags

    shim.override_all(_OWNER, set_flag, clear_flag, get_flag)


def _override_mask(shim: Shim) -> None:
    library, enum = shim.library, shim.patched.BuilderFlag

    def get_mask(self: Config) -> object:
        held = (flags.bit(enum.__members__[name]) for name in shim.records.configs.of(self).flags)
        return library.unpatched(self).flags | sum(held)

    def set_mask(self: Config, value: int | Member) -> None:
        mask = flags.as_mask(value)
        held = {number: name for number, name in _held_back(shim).items() if mask >> number & 1}
        library.unpatched(self).flags = mask - sum(1 << number for number in held)
        shim.records.configs.of(self).flags = set(held.values())
        if held:
            report.hit(_OWNER, "flags")

    shim.override(_OWNER, "flags", property(get_mask, set_mask))


def _override_tactic_sources(shim: Shim) -> None:
    unpatched = shim.unpatched

    def set_tactic_sources(self: Config, tactic_sources: int | Member) -> object:
        mask = flags.as_mask(tactic_sources)
        shim.records.configs.of(self).tactic_sources = mask & ~flags.NATIVE_BITS
        return unpatched(self).set_tactic_sources(mask & flags.own_bits(shim, "TacticSource"))

    def get_tactic_sources(self: Config) -> object:
        return unpatched(self).get_tactic_sources() | shim.records.configs.of(self).tactic_sources

    shim.override(_OWNER, "set_tactic_sources", set_tactic_sources)
    shim.override(_OWNER, "get_tactic_sources", get_tactic_sources)


def _override_preview_features(shim: Shim) -> None:
    unpatched = shim.unpatched

    def set_preview_feature(self: Config, feature: Member, enable: bool) -> None:
        if int(feature) < flags.FIRST_SPARE_NUMBER:
            unpatched(self).set_preview_feature(feature, enable)
        elif enable:
            shim.records.configs.of(self).preview_features.add(int(feature))
        else:
            shim.records.configs.of(self).preview_features.discard(int(feature))

    def get_preview_feature(self: Config, feature: Member) -> object:
        if int(feature) < flags.FIRST_SPARE_NUMBER:
            return unpatched(self).get_preview_feature(feature)
        return int(feature) in shim.records.configs.of(self).preview_features

    shim.override(_OWNER, "set_preview_feature", set_preview_feature)
    shim.override(_OWNER, "get_preview_feature", get_preview_feature)


def _override_bookkeeping(shim: Shim) -> None:
    """Profiles have no getter, and several getters of TensorRT-RTX log a fatal error."""
    unpatched = shim.unpatched

    def __setattr__(self: Config, name: str, value: object) -> None:
        object.__setattr__(self, name, value)
        if name != "flags" and not name.startswith("_") and shim.library.has(f"{_OWNER}.{name}"):
            shim.records.configs.of(self).assigned[name] = value

    def add_optimization_profile(self: Config, profile: Profile) -> object:
        index = unpatched(self).add_optimization_profile(profile)
        if index >= 0:
            shim.records.configs.of(self).profiles.append(profile)
        return index

    def set_timing_cache(self: Config, cache: object, ignore_mismatch: bool) -> object:
        accepted = unpatched(self).set_timing_cache(cache, ignore_mismatch)
        if accepted:
            shim.records.configs.of(self).timing_cache = cache
        return accepted

    def reset(self: Config) -> None:
        unpatched(self).reset()
        shim.records.configs.set(self, ConfigRecord())

    shim.override_all(_OWNER, __setattr__, add_optimization_profile, set_timing_cache, reset)


def _restore_workspace(shim: Shim) -> None:
    unpatched, pool = shim.unpatched, shim.library.trt.MemoryPoolType.WORKSPACE

    def set_workspace(self: Config, size: int) -> None:
        unpatched(self).set_memory_pool_limit(pool, size)
        shim.records.configs.of(self).used_by_old_code = True

    workspace = property(lambda self: unpatched(self).get_memory_pool_limit(pool), set_workspace)
    shim.restore(_OWNER, "max_workspace_size", workspace)


def _restore_calibration(shim: Shim) -> None:
    def set_calibration_profile(self: Config, profile: Profile) -> bool:
        shim.records.configs.of(self).calibration_profile = profile
        return True

    def get_calibration_profile(self: Config) -> object:
        return shim.records.configs.of(self).calibration_profile

    # Their one flag, CALIBRATE_BEFORE_FUSION, describes how trtcompat calibrates anyway.
    def set_quantization_flag(self: Config, flag: Member) -> None:
        shim.records.configs.of(self).quantization_flags |= flags.bit(flag)

    def clear_quantization_flag(self: Config, flag: Member) -> None:
        shim.records.configs.of(self).quantization_flags &= ~flags.bit(flag)

    def get_quantization_flag(self: Config, flag: Member) -> bool:
        return bool(shim.records.configs.of(self).quantization_flags & flags.bit(flag))

    shim.restore_all(
        _OWNER,
        set_calibration_profile,
        get_calibration_profile,
        set_quantization_flag,
        clear_quantization_flag,
        get_quantization_flag,
    )
    for name in ("int8_calibrator", "quantization_flags"):
        shim.restore(_OWNER, name, shim.records.configs.stored(name))
