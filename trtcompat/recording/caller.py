"""Who made an engine call: which line of the program, and through which part of trtcompat."""

from __future__ import annotations

import os
import sysconfig
from types import FrameType
from typing import NamedTuple

_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


class Caller(NamedTuple):
    file: str
    line: int
    """0 if no line of the program is on this thread's stack."""
    through: tuple[str, ...]
    """The modules of trtcompat in between."""

    @property
    def is_builder(self) -> bool:
        """Calibration runs engines too, but only on some versions of TensorRT."""
        return self._passes("trtcompat.builder.")

    @property
    def is_library(self) -> bool:
        return self._passes("trtcompat.backends.")

    @property
    def is_shimmed_list(self) -> bool:
        return self._passes("trtcompat.shim.features.bindings.")

    @property
    def sees_int32(self) -> bool:
        """Whether the shim converts the engine's int64 tensors for it."""
        return self._passes("trtcompat.shim.features.bindings.int32")

    def _passes(self, package: str) -> bool:
        return any(module.startswith(package) for module in self.through)


def find_caller(frame: FrameType | None) -> Caller:
    """The innermost line outside installed packages, or failing that the innermost in one."""
    through, installed = [], None
    while frame is not None:
        module, file = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
        if module.partition(".")[0] == "trtcompat":
            through += [] if installed else [module]
        elif {"site-packages", "dist-packages"}.intersection(file.split(os.sep)):
            installed = installed or (file, frame.f_lineno)
        elif not file.startswith((_STANDARD_LIBRARY, "<frozen")):
            here = os.getcwd() + os.sep
            shown = file[len(here) :] if file.startswith(here) else file
            return Caller(shown, frame.f_lineno, tuple(through))
        frame = frame.f_back
    return Caller(*(installed or ("", 0)), tuple(through))
