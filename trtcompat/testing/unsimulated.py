"""Knowing that a program has met what the simulator lacks, even if it caught the error."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import sys
from typing import Any, Iterator

from trtcompat.testing.standins import NotSimulatedError

SKIP_PREFIX = "needs a GPU: "
BUILT = "The real builder made the plan, and cannot run it."

_CUDA_LIBRARY = re.compile(
    r"\b(lib)?(cuda|cudart|nvcuda|nvrtc|cublas\w*|cudnn\w*|nvinfer\w*|nvonnxparser)"
    r"(64)?(_\d+)*\.(so|dll)"
)
_CUDA_SYMBOLS = ("cuInit", "cudaMalloc", "getPluginRegistry", "getCreators")
# These load CUDA's libraries as they start, and use them only through what is simulated.
_MAY_LOAD = re.compile(r"(torch|onnxruntime|nvidia|trtcompat\.(cuda|testing))(\.|$)")
# What others raise where the simulator ends, and what that means. An empty reason quotes them.
_SYMPTOMS = {
    r"(AttributeError|NotImplementedError): .*(not simulated|stand-in for pycuda)": "",
    rf"(Import|OS)Error: .*{_CUDA_LIBRARY.pattern}": "A compiled module needs CUDA itself",
    r"(Import|ModuleNotFound)Error: .*'cuda.*\b(nvrtc|nvjitlink|nvvm|core)'": "It compiles kernels",
    r"ImportError: .*'(nvrtc|nvjitlink|nvvm)' from 'cuda": "It compiles kernels",
    r"AssertionError: Torch not compiled with CUDA": "The simulator needs torch 2.2 or later",
    r"CudaSupportError|CUDA(Runtime|Driver)Error: \w*(Driver|NoDevice)": "It uses CUDA itself",
}

_watchers: list[Watch] = []


class CudaLibraryError(NotSimulatedError, OSError):
    """Also an `OSError`, which is what code that looks for a library expects."""


class Watch:
    def __init__(self) -> None:
        self.met: list[str] = []
        self.excuses: list[str] = []

    def reason(self, failure: BaseException | None) -> str | None:
        """Why the outcome says nothing of the program, if that is so."""
        found = (*self.met, _symptom_in(failure), *(self.excuses if failure else ()))
        return next(filter(None, found), None)


@contextlib.contextmanager
def watching() -> Iterator[Watch]:
    _watchers.append(Watch())
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


def note(reason: str) -> str:
    for watch in _watchers[-1:]:
        watch.met.append(reason)
    return reason


def excuse(reason: str) -> None:
    """The answer was not the real one, which matters only if the program then fails."""
    for watch in _watchers[-1:]:
        watch.excuses.append(reason)


def refuse(reason: str) -> NotSimulatedError:
    return NotSimulatedError(note(reason))


def _symptom_in(error: BaseException | None) -> str | None:
    seen = []
    while error is not None and error not in seen:
        seen.append(error)
        if isinstance(error, NotSimulatedError):
            return str(error)
        text = f"{type(error).__name__}: {error}"
        for pattern, meaning in _SYMPTOMS.items():
            if re.match(pattern, text):
                first_line = str(error).partition("\n")[0]
                return f"{meaning}: {first_line}" if meaning else first_line
        error = error.__cause__ or error.__context__
    return None


def guarded_loading() -> Any:
    """`ctypes.CDLL.__init__`, but refusing CUDA, which knows nothing of simulated memory."""
    load = ctypes.CDLL.__init__

    def __init__(library: ctypes.CDLL, name: Any, *args: Any, **kwargs: Any) -> None:
        caller = caller_outside("ctypes")
        if name is None or _MAY_LOAD.match(caller):
            load(library, name, *args, **kwargs)
            return
        try:
            load(library, name, *args, **kwargs)
        except OSError as error:
            if not _CUDA_LIBRARY.search(str(error)):
                raise
        else:
            if not any(hasattr(library, symbol) for symbol in _CUDA_SYMBOLS):
                return
        file = os.path.basename(os.fsdecode(name))
        reason = f"{caller} loads {file}, and compiled CUDA or TensorRT code is not simulated."
        raise CudaLibraryError(note(reason))

    return __init__


def caller_outside(package: str) -> str:
    """The name of the module that called this function's caller, by way of `package`."""
    frame = sys._getframe(2)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(package):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))
