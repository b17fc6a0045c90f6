"""The TensorRT that code believes in. An era is a major version."""

from __future__ import annotations

import re
from typing import NamedTuple

from trtcompat.backends.library import Library
from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS, MAJORS, api_of
from trtcompat.errors import InputError

DEFAULT = 8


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
        if not is_version or int(parts[0]) not in MAJORS:
            raise InputError(
                f"Cannot tell which TensorRT {version!r} is. Give a major version from "
                f"{min(MAJORS)} to {max(MAJORS)}, such as 8, or "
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
        first, last = MAJORS[self.era][:2]
        return first if self.era > api_of(library.version) else last


def has_bindings(era: int | None) -> bool:
    """Whether code of this era thinks in binding indices. None is code that is not covered."""
    return era is not None and era < FIRST_WITHOUT_BINDINGS


def lacks_bindings(era: int | None) -> bool:
    """Whether code of this era knows only named tensors. Not so for code that is not covered."""
    return era is not None and era >= FIRST_WITHOUT_BINDINGS
