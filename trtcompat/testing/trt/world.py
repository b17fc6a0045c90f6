"""What all objects of one simulated TensorRT share, and the annotations that `binding` reads."""

from __future__ import annotations

from typing import Any, Callable, Tuple

from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.surfaces import Surface

Shape = Tuple[int, ...]  # a Dims outside
Address = int  # a size_t
IHostMemory = bytes

# Inside, an enum member is its name.
BuilderFlag = str
DataType = str
ElementWiseOperation = str
EngineCapability = str
ErrorCode = str
ExecutionContextAllocationStrategy = str
LayerInformationFormat = str
LayerType = str
MemoryPoolType = str
DeviceType = str
HardwareCompatibilityLevel = str
NetworkDefinitionCreationFlag = str
OnnxParserFlag = str
PreviewFeature = str
ProfilingVerbosity = str
QuantizationFlag = str
Severity = str
TensorFormat = str
TensorIOMode = str
TensorLocation = str

# The user's own objects, which are passed through.
IErrorRecorder = Any
IInt8Calibrator = Any
ILogger = Any
IOutputAllocator = Any
IProfiler = Any
IProgressMonitor = Any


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
