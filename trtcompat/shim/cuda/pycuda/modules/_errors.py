"""pycuda's exceptions, and the driver statuses that lead to each."""

from __future__ import annotations

from typing import Any, SupportsInt

from . import _cuda


class Error(Exception):
    pass


class LogicError(Error):
    pass


class LaunchError(Error):
    pass


class MemoryError(Error):
    pass


class RuntimeError(Error):
    pass


class ArgumentError(TypeError):
    """Stands for Boost.Python's, which is a TypeError too."""


_BY_STATUS = {
    2: MemoryError,
    999: Error,
    **dict.fromkeys((701, 702, 703, 719), LaunchError),
    **dict.fromkeys((100, 209, 214, 301, 600), RuntimeError),
}
_NOT_READY = 600


def call(name: str, *args: object, cause: str = "") -> Any:
    """Call the driver, and return its result without the status."""
    status, *results = getattr(_cuda, name)(*args)
    _check(name, status, cause)
    return results[0] if len(results) == 1 else tuple(results)


def is_ready(name: str, handle: object) -> bool:
    (status,) = getattr(_cuda, name)(handle)
    if int(status) == _NOT_READY:
        return False
    _check(name, status)
    return True


def _check(name: str, status: SupportsInt, cause: str = "") -> None:
    if int(status):
        text = (_cuda.cuGetErrorString(status)[1] or b"unknown error").decode()
        message = f"{name} failed: {text}" + (f" - {cause}" if cause else "")
        raise _BY_STATUS.get(int(status), LogicError)(message)
