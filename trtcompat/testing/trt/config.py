"""Build settings."""

from __future__ import annotations

from trtcompat.testing.trt.layers import ILayer
from trtcompat.testing.trt.world import (
    Address,
    BuilderFlag,
    DeviceType,
    EngineCapability,
    HardwareCompatibilityLevel,
    IHostMemory,
    IInt8Calibrator,
    IProgressMonitor,
    Log,
    MemoryPoolType,
    PreviewFeature,
    ProfilingVerbosity,
    QuantizationFlag,
    Shape,
)

CACHE_MAGIC = b"simulated timing cache\n"


class IOptimizationProfile:
    extra_memory_target: float = 1.0

    def __init__(self, log: Log) -> None:
        self.log = log
        self.shapes: dict[str, list[Shape]] = {}
        self.values: dict[str, list[Shape]] = {}

    def set_shape(self, input: str, min: Shape, opt: Shape, max: Shape) -> None:
        self.shapes[input] = self._checked([min, opt, max])
        if any(length < 0 for length in min):
            raise RuntimeError("Shape provided for min is inconsistent with other shapes.")

    def set_shape_input(self, input: str, min: Shape, opt: Shape, max: Shape) -> None:
        self.values[input] = self._checked([min, opt, max])

    def get_shape(self, input: str) -> list[Shape]:
        return self.shapes.get(input, [])

    def get_shape_input(self, input: str) -> list[list[int]]:
        return [list(values) for values in self.values.get(input, [])]

    def is_valid(self) -> bool:
        ranges = (*self.shapes.values(), *self.values.values())
        return all(low <= best <= high for bounds in ranges for low, best, high in zip(*bounds))

    def _checked(self, bounds: list[Shape]) -> list[Shape]:
        for label, bound in zip(("min", "opt", "max"), bounds):
            if len(bound) != len(bounds[0]):
                raise RuntimeError(f"Shape provided for {label} is inconsistent with other shapes.")
        return bounds


class ITimingCache:
    """Holds a line for each kind of layer that was built with it."""

    def __init__(self, version: str, entries: set[bytes]) -> None:
        self.version = version
        self.entries = entries

    def serialize(self) -> IHostMemory:
        return CACHE_MAGIC + b"\n".join([self.version.encode(), *sorted(self.entries), b"end"])

    def combine(self, input_cache: ITimingCache, ignore_mismatch: bool) -> bool:
        self.entries |= input_cache.entries
        return True

    def reset(self) -> bool:
        self.entries.clear()
        return True


class IBuilderConfig:
    flags: int
    quantization_flags: int = 0
    avg_timing_iterations: int = 1
    min_timing_iterations: int = 1
    builder_optimization_level: int = 3
    max_aux_streams: int = -1
    DLA_core: int = -1
    default_device_type: DeviceType = "GPU"
    engine_capability: EngineCapability = "STANDARD"
    hardware_compatibility_level: HardwareCompatibilityLevel = "NONE"
    profiling_verbosity: ProfilingVerbosity = "LAYER_NAMES_ONLY"
    profile_stream: Address = 0
    int8_calibrator: IInt8Calibrator | None = None
    progress_monitor: IProgressMonitor | None = None

    def __init__(self, log: Log) -> None:
        self.log = log
        self.world = log.world
        self.reset()

    def reset(self) -> None:
        for setting in vars(self).keys() & IBuilderConfig.__annotations__:
            delattr(self, setting)
        self.flags = self.world.mask("BuilderFlag", "TF32")
        self.profiles: list[IOptimizationProfile] = []
        self.device_types: dict[ILayer, str] = {}
        self.previews: set[str] = set()
        self.timing_cache: ITimingCache | None = None
        self._calibration_profile: IOptimizationProfile | None = None
        self._limits = {"WORKSPACE": self.world.machine.memory.capacity}
        self._tactic_sources = self.world.mask("TacticSource", *self.world.enums["TacticSource"])

    def set_flag(self, flag: BuilderFlag) -> None:
        if flag not in self.world.enums["BuilderFlag"]:
            self.log.error("IBuilderConfig::setFlag", "Parameter check failed: flag out of range")
        self.flags |= self.world.mask("BuilderFlag", flag)

    def clear_flag(self, flag: BuilderFlag) -> None:
        self.flags &= ~self.world.mask("BuilderFlag", flag)

    def get_flag(self, flag: BuilderFlag) -> bool:
        return bool(self.flags & self.world.mask("BuilderFlag", flag))

    def set_device_type(self, layer: ILayer, device_type: DeviceType) -> None:
        self.device_types[layer] = device_type

    def get_device_type(self, layer: ILayer) -> DeviceType:
        return self.device_types.get(layer, self.default_device_type)

    def is_device_type_set(self, layer: ILayer) -> bool:
        return layer in self.device_types

    def reset_device_type(self, layer: ILayer) -> None:
        self.device_types.pop(layer, None)

    def set_quantization_flag(self, flag: QuantizationFlag) -> None:
        self.quantization_flags |= self.world.mask("QuantizationFlag", flag)

    def clear_quantization_flag(self, flag: QuantizationFlag) -> None:
        self.quantization_flags &= ~self.world.mask("QuantizationFlag", flag)

    def get_quantization_flag(self, flag: QuantizationFlag) -> bool:
        return bool(self.quantization_flags & self.world.mask("QuantizationFlag", flag))

    def set_memory_pool_limit(self, pool: MemoryPoolType, pool_size: Address) -> None:
        self._limits[pool] = pool_size

    def get_memory_pool_limit(self, pool: MemoryPoolType) -> int:
        return self._limits.get(pool, 0)

    @property
    def max_workspace_size(self) -> Address:
        return self._limits["WORKSPACE"]

    @max_workspace_size.setter
    def max_workspace_size(self, size: Address) -> None:
        self._limits["WORKSPACE"] = size

    def set_tactic_sources(self, tactic_sources: int) -> bool:
        if tactic_sources >> len(self.world.enums["TacticSource"]):
            return self.log.error("IBuilderConfig::setTacticSources", "Unknown tactic source")
        self._tactic_sources = tactic_sources
        return True

    def get_tactic_sources(self) -> int:
        return self._tactic_sources

    def set_preview_feature(self, feature: PreviewFeature, enable: bool) -> None:
        self.previews = self.previews | {feature} if enable else self.previews - {feature}

    def get_preview_feature(self, feature: PreviewFeature) -> bool:
        return feature in self.previews

    @property
    def num_optimization_profiles(self) -> int:
        return len(self.profiles)

    def add_optimization_profile(self, profile: IOptimizationProfile) -> int:
        if not profile.is_valid():
            self.log.error(
                "IBuilderConfig::addOptimizationProfile", "condition: profile->isValid()"
            )
            return -1
        self.profiles.append(profile)
        return len(self.profiles) - 1

    def set_calibration_profile(self, profile: IOptimizationProfile) -> bool:
        self._calibration_profile = profile
        return True

    def get_calibration_profile(self) -> IOptimizationProfile | None:
        return self._calibration_profile

    def create_timing_cache(self, serialized_timing_cache: bytes) -> ITimingCache:
        if not serialized_timing_cache:
            return ITimingCache(self.world.version, set())
        lines = serialized_timing_cache[len(CACHE_MAGIC) :].split(b"\n")
        if not serialized_timing_cache.startswith(CACHE_MAGIC) or lines[-1] != b"end":
            self.log.error("IBuilderConfig::createTimingCache", "Bad header", 1, "Serialization")
            return ITimingCache(self.world.version, set())
        return ITimingCache(lines[0].decode(), set(lines[1:-1]))

    def set_timing_cache(self, cache: ITimingCache, ignore_mismatch: bool) -> bool:
        if cache.version != self.world.version:
            return self.log.error("IBuilderConfig::setTimingCache", "Timing cache header mismatch")
        self.timing_cache = cache
        return True

    def get_timing_cache(self) -> ITimingCache | None:
        return self.timing_cache
