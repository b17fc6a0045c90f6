"""The errors that trtcompat raises. Each message names the cause and the cure."""

from __future__ import annotations


class TrtCompatError(Exception):
    """Base of every error raised here."""


class SetupError(TrtCompatError):
    """TensorRT, the driver, a GPU or a package is missing or unusable."""


class InputError(TrtCompatError, ValueError):
    """An argument does not suit the engine or the call. The engine stays usable."""


class PlanError(TrtCompatError):
    """A plan cannot be read, loaded or saved."""


class BuildError(TrtCompatError):
    """A model cannot be parsed or built."""


class ExecutionError(TrtCompatError):
    """TensorRT or CUDA refused a call, or the engine cannot take one now."""


class OutOfMemoryError(TrtCompatError, MemoryError):
    """Device memory or page-locked host memory ran out."""
