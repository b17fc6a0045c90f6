"""Reading plans, and explaining the ones that TensorRT refuses."""

from __future__ import annotations

import json
import os
import re
from typing import Any, NamedTuple, Sequence

from trtcompat.backends.library import Library
from trtcompat.backends.log import quote
from trtcompat.errors import InputError, PlanError
from trtcompat.files import kind_of

_LENGTH_BYTES = 4
_REBUILD = "Rebuild it from the ONNX model here, with trtcompat.build() or `trtcompat build`."


class PlanFile(NamedTuple):
    """A plan, and the header that Ultralytics puts before it: a length, then JSON."""

    header: bytes
    metadata: dict[str, Any]
    plan: memoryview


class Cures(NamedTuple):
    """The remedies whose spelling depends on the interface that loads the plan."""

    allow_host_code: str
    load_plugin: str


_CURES_OF_LOAD = Cures(
    allow_host_code="load it with allow_host_code=True",
    load_plugin="pass it in plugins=[...] or --plugin",
)


def read_plan(source: Any) -> PlanFile:
    """From a path or a bytes-like object, which is not copied."""
    if isinstance(source, (str, os.PathLike)):
        try:
            with open(source, "rb") as file:
                source = file.read()
        except OSError as error:
            raise PlanError(
                f"Cannot read the plan {os.fspath(source)!r}: {error.strerror}. Check the path."
            ) from error
    try:
        data = memoryview(source).cast("B")
    except TypeError:
        raise InputError(f"A plan is a path or bytes, not {type(source).__name__}.") from None
    return split_header(data)


def split_header(data: Any) -> PlanFile:
    """Data without a whole header is left as it is."""
    view = memoryview(data).cast("B")
    end = _header_end(view)
    if end is not None and end <= len(view):
        try:
            metadata = json.loads(bytes(view[_LENGTH_BYTES:end]).decode())
        except (ValueError, RecursionError):
            pass
        else:
            return PlanFile(bytes(view[:end]), metadata, view[end:])
    return PlanFile(b"", {}, view)


def _header_end(view: memoryview) -> int | None:
    """Where the header claims to end; None if the data does not start like one."""
    if kind_of(view) == "plan" or bytes(view[_LENGTH_BYTES:][:1]) != b"{":
        return None
    return _LENGTH_BYTES + int.from_bytes(view[:_LENGTH_BYTES], "little")


def not_a_plan(data: Any) -> str | None:
    """What the data is instead, with the cure; None if only TensorRT can tell."""
    view = memoryview(data).cast("B")
    kind = kind_of(view)
    if kind == "empty":
        return f"The plan is empty, as a failed build or download leaves it. {_REBUILD}"
    if kind == "Git LFS pointer":
        return "This is a Git LFS pointer, not a plan. Fetch the real file with `git lfs pull`."
    if split_header(view).header:
        return "An Ultralytics header precedes the plan. trtcompat.load() reads such files."
    if kind == "ONNX":
        return "This is an ONNX model, not a plan. Use trtcompat.build() or `trtcompat build`."
    if _header_end(view) is not None:
        return f"The plan's Ultralytics header is damaged or cut off. Copy it again. {_REBUILD}"
    return None


def diagnose(
    data: Any, library: Library, errors: Sequence[str] = (), cures: Cures = _CURES_OF_LOAD
) -> str:
    """Why the data did not load, and the cure. `errors` are what TensorRT logged, if known."""
    cause = not_a_plan(data) or _read_errors(data, library, "\n".join(errors), cures)
    return cause + quote(*errors)


def _read_errors(data: Any, library: Library, log: str, cures: Cures) -> str:
    def says(pattern: str) -> bool:
        return re.search(pattern, log, re.IGNORECASE) is not None

    other_version = (
        f"The plan was built by another TensorRT version than {library}, and plans do not carry "
        f"over: it must be rebuilt. {_REBUILD}"
    )
    if says(r"host code|engineHostCodeAllowed"):
        return f"The plan embeds host code. If you trust it, {cures.allow_host_code}."
    if says(r"plugin"):
        return (
            "The plan needs a plugin that is not registered. Compile its library for "
            f"{library}, and {cures.load_plugin}. If it was a stock plugin that this version "
            "removed, export the model without it."
        )
    if says(r"version tag|VersionRead|version of TensorRT|expecting library version"):
        return other_version
    if says(r"compute capability|incompatible device"):
        return f"The plan was built for another kind of GPU. {_REBUILD}"
    if says(r"size|truncated|end of|too small") and not says(r"magic"):
        return f"The plan is cut off or damaged. Copy it again. {_REBUILD}"
    if kind_of(data) != "plan":
        return f"This is not a plan of {library}: it does not start as one. {_REBUILD}"
    if says(r"magic"):
        return other_version
    return (
        f"{library} refused the plan. It is cut off, or was built by another TensorRT version or "
        f"for another GPU, and must be rebuilt; or it needs a plugin. {_REBUILD}"
    )
