"""The TensorRT that code believes in. An era is a major version."""

from __future__ import annotations

import re
from typing import NamedTuple

from trtcompat.backends.library import Library
from trtcompat.errors import InputError

DEFAULT = 8
#: The last era whose engines had binding indices.
LAST_WITH_BINDINGS = 9

_FIRST_AND_LAST_RELEASE = {
    3: ("3.0.1", "3.0.4"),
    4: ("4.0.1.6", "4.0.1.6"),
    5: ("5.0.2.6", "5.1.5.0"),
    6: ("6.0.1.5", "6.0.1.8"),
    7: ("7.0.0.11", "7.2.3.4"),
    8: ("8.0.1.6", "8.6.1"),
    9: ("9.0.1", "9.3.0"),
    10: ("10.0.1", "10.16.1.11"),
    11: ("11.0.0.114", "11.4.0.106"),
}


class WrittenFor(NamedTuple):
    """An era, and the exact release if the user gave one."""

    era: int
    release: str | None = None

    @classmethod
    def parse(cls, version: object) -> WrittenFor:
        # A float would turn 10.10 into 10.1.
        text = str(version) if isinstance(version, (int, str)) else ""
        parts = text.split(".")
        is_version = re.fullmatch(r"[0-9]+(\.[0-9]+)*", text)
        if not is_version or int(parts[0]) not in _FIRST_AND_LAST_RELEASE:
            raise InputError(
                f"Cannot tell which TensorRT {version!r} is. Give a major version from "
                f"{min(_FIRST_AND_LAST_RELEASE)} to {max(_FIRST_AND_LAST_RELEASE)}, such as 8, or "
                'a release as a string, such as "8.2".'
            )
        release = ".".join(parts + ["0"] * (3 - len(parts))) if len(parts) > 1 else None
        return cls(int(parts[0]), release)

    def __str__(self) -> str:
        return self.release or str(self.era)

    def version_on(self, library: Library) -> str:
        """What `trt.__version__` says: the release of this era nearest to the installed one."""
        if self.release is not None:
            return self.release
        if int(library.version.split(".")[0]) == self.era:
            return library.version
        first, last = _FIRST_AND_LAST_RELEASE[self.era]
        return first if self.era > era_of_library(library) else last


def era_of_library(library: Library) -> int:
    """The era whose API a module has. TensorRT-RTX calls itself 1.x and has that of 11."""
    if library.can.bindings:
        return 9 if library.can.int64 else 8
    return 10 if library.has("ICudaEngine.device_memory_size") else 11


def has_bindings(era: int | None) -> bool:
    """Whether code of this era thinks in binding indices. None is code that is not covered."""
    return era is not None and era <= LAST_WITH_BINDINGS


def lacks_bindings(era: int | None) -> bool:
    """Whether code of this era knows only named tensors. Not so for code that is not covered."""
    return era is not None and era > LAST_WITH_BINDINGS
