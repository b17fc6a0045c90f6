"""What all objects of one simulated TensorRT share, and the annotations that `binding` reads."""

from __future__ import annotations

import functools
from typing import Any, Callable, Mapping, Tuple

from trtcompat.dtypes import Array
from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.plans import StandIn
from trtcompat.testing.surfaces import Surface

Shape = Tuple[int, ...]  # a Dims outside
PlaneShape = Shape  # a DimsHW
AxisOrder = Shape  # a Permutation
WeightsArray = Array  # flat; it goes in as Weights too
Address = int  # a size_t
IHostMemory = bytes

# Inside, an enum member is its name.
ActivationType = str
BoundingBoxFormat = str
BuilderFlag = str
CumulativeOperation = str
DataType = str
DeviceType = str
ElementWiseOperation = str
EngineCapability = str
ErrorCode = str
ExecutionContextAllocationStrategy = str
FillOperation = str
GatherMode = str
HardwareCompatibilityLevel = str
InterpolationMode = str
LayerInformationFormat = str
LayerType = str
LoopOutput = str
MatrixOperation = str
MemoryPoolType = str
NetworkDefinitionCreationFlag = str
OnnxParserFlag = str
PaddingMode = str
PluginFieldType = str
PoolingType = str
PreviewFeature = str
ProfilingVerbosity = str
QuantizationFlag = str
RNNDirection = str
RNNGateType = str
RNNInputMode = str
RNNOperation = str
ReduceOperation = str
ResizeCoordinateTransformation = str
ResizeRoundMode = str
ResizeSelector = str
SampleMode = str
ScaleMode = str
ScatterMode = str
Severity = str
TensorFormat = str
TensorIOMode = str
TensorLocation = str
TopKOperation = str
TripLimit = str
UnaryOperation = str
WeightsRole = str

# The user's own objects, which are passed through.
IErrorRecorder = Any
IInt8Calibrator = Any
ILogger = Any
IOutputAllocator = Any
IProfiler = Any
IProgressMonitor = Any


@functools.lru_cache(maxsize=None)
def settings_of(native: type | None) -> dict[str, str]:
    """Attributes annotated in the class body, which become settable properties."""
    bases = native.__mro__ if native else ()
    return {k: v for base in bases for k, v in getattr(base, "__annotations__", {}).items()}


class World:
    def __init__(
        self, surface: Surface, machine: Machine, to_python: Callable[[str, Any], Any]
    ) -> None:
        self.version = surface.version
        self.release = tuple(int(part) for part in surface.version.split(".")[:2])
        self.major = self.release[0]
        self.enums = surface.enums
        self.machine = machine
        self.to_python = to_python
        self.stand_ins: Mapping[bytes, StandIn] = {}

    def mask(self, enum: str, *names: str) -> int:
        return sum(1 << self.enums[enum][name] for name in names if name in self.enums[enum])


class Log:
    """Sends messages, in TensorRT's format, to the user's logger."""

    def __init__(self, world: World, logger: ILogger) -> None:
        self.world = world
        self.logger = logger
        self.recorder: IErrorRecorder | None = None
        """Takes the errors in the logger's place."""

    def send(self, severity: Severity, message: str) -> None:
        self.logger.log(self.world.to_python("Severity", severity), message)

    def error(self, where: str, text: str, code: int = 3, kind: str = "API Usage Error") -> bool:
        """Log, and return the False that the failed call returns."""
        old = self.world.major < 10
        place = f"[{where}]" if old else f"{where}:"
        message = f"{place} Error Code {code}: {kind} ({text})"
        if self.recorder is None:
            self.send("ERROR", f"{code}: {message}" if old else message)
        else:
            error = self.world.to_python("ErrorCodeTRT", "UNSPECIFIED_ERROR")
            self.recorder.report_error(error, message)
        return False


class HasLog:
    log: Log

    @property
    def error_recorder(self) -> IErrorRecorder | None:
        return self.log.recorder

    @error_recorder.setter
    def error_recorder(self, recorder: IErrorRecorder | None) -> None:
        self.log.recorder = recorder
