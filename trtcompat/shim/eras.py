"""What a major version, or era, means for the code that was written for it."""

from __future__ import annotations

from trtcompat.backends.library import Library
from trtcompat.catalog.releases import FIRST_WITH_INT64, FIRST_WITHOUT_BINDINGS, MAJORS, api_of
from trtcompat.written_for import Decision


def version_shown(written_for: Decision, library: Library) -> str:
    """What `trt.__version__` says: the release of the code's era nearest to the installed one."""
    if written_for.release is not None:
        return written_for.release
    if int(library.version.split(".")[0]) == written_for.major:
        return library.version
    first, last = MAJORS[written_for.major][:2]
    return first if written_for.major > api_of(library.version) else last


def has_bindings(era: int | None) -> bool:
    """Whether code of this era thinks in binding indices. None is code that is not covered."""
    return era is not None and era < FIRST_WITHOUT_BINDINGS


def lacks_bindings(era: int | None) -> bool:
    """Whether code of this era knows only named tensors. Not so for code that is not covered."""
    return era is not None and era >= FIRST_WITHOUT_BINDINGS


def lacks_int64(era: int | None) -> bool:
    """Whether code of this era has int32 buffers for a model's int64 tensors."""
    return era is not None and era < FIRST_WITH_INT64
