"""Knowing that a program has met what the simulator lacks, even if it caught the error."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import sys
import tempfile
from typing import Any, Iterator, Tuple, Type

from trtcompat.testing.standins import NotSimulatedError

Failures = Tuple[Type[BaseException], ...]

SKIP_PREFIX = "needs a GPU: "
BUILT = "The real builder made the plan, and cannot run it."

_CUDA_LIBRARY = re.compile(
    r"\b(lib)?(cuda|cudart|nvcuda|nvrtc|cublas\w*|cudnn\w*|nvinfer\w*|nvonnxparser)"
    r"(64)?(_\d+)*\.(so|dll)"
)
_CUDA_SYMBOLS = ("cuInit", "cudaMalloc", "getPluginRegistry", "getCreators")
# These load CUDA's libraries as they start, and use them only through what is simulated.
_MAY_LOAD = re.compile(r"(torch|onnxruntime|nvidia|trtcompat\.(cuda|testing))(\.|$)")
_TORCH = "It uses a part of torch that needs CUDA itself"
# What others raise where the simulator ends, and what that means. An empty reason quotes them.
_SYMPTOMS = {
    r"(AttributeError|NotImplementedError): .*(not simulated|stand-in for pycuda)": "",
    rf"(Import|OS)Error: .*{_CUDA_LIBRARY.pattern}": "A compiled module needs CUDA itself",
    r"(Import|ModuleNotFound)Error: .*'cuda.*\b(nvrtc|nvjitlink|nvvm|core)'": "It compiles kernels",
    r"ImportError: .*'(nvrtc|nvjitlink|nvvm)' from 'cuda": "It compiles kernels",
    r"AssertionError: Torch not compiled with CUDA": "The simulator needs torch 2.2 or later",
    r"\w+Error: .*(without (ATen_cuda|CUDA support)|\. Torch not compiled)": _TORCH,
    r"RuntimeError: (Found no NVIDIA driver|CUDA error: CUDA driver version is insuff)": _TORCH,
    r"RuntimeError: Cannot access accelerator|ModuleNotFoundError: (nvidia-ml-py|pynvml)": _TORCH,
    r"CudaSupportError|CUDA(Runtime|Driver)Error: \w*(Driver|NoDevice)": "It uses CUDA itself",
}

_watchers: list[Watch] = []
_relays: list[tuple[str, int]] = []  # a file for reasons, and the process that reads it


class CudaLibraryError(NotSimulatedError, OSError):
    """Also an `OSError`, which is what code that looks for a library expects."""


class Watch:
    def __init__(self) -> None:
        self.met: list[str] = []
        self.excuses: list[tuple[str, Failures]] = []

    def reason(self, failure: BaseException | None) -> str | None:
        """Why the outcome says nothing of the program, if that is so."""
        excuses = (reason for reason, kinds in self.excuses if isinstance(failure, kinds))
        return next(filter(None, (*self.met, _symptom_in(failure), *excuses)), None)


@contextlib.contextmanager
def watching() -> Iterator[Watch]:
    _watchers.append(Watch())
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


class Children:
    """Hears what this process's children meet: those that are forked, and those that `relay_to`."""

    def __init__(self) -> None:
        handle, self.path = tempfile.mkstemp(prefix="trtcompat-unsimulated-")
        self._file = os.fdopen(handle, encoding="utf-8")
        _relays.append((self.path, os.getpid()))

    def met(self) -> list[str]:
        """Since the last call."""
        return self._file.read().splitlines()

    def close(self) -> None:
        _relays.remove((self.path, os.getpid()))
        self._file.close()
        os.unlink(self.path)


def relay_to(path: str, parent: int) -> None:
    """A step for child processes."""
    _relays.insert(0, (path, parent))
    report = sys.excepthook

    def note_and_report(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        for reason in filter(None, [_symptom_in(error)]):
            note(reason)
        report(kind, error, trace)

    sys.excepthook = note_and_report


def note(reason: str) -> str:
    for watch in _watchers[-1:]:
        watch.met.append(reason)
    for path, reader in _relays[-1:]:
        if reader != os.getpid() and os.path.exists(path):
            with open(path, "a", encoding="utf-8") as file:
                file.write(" ".join(reason.split()) + "\n")
    return reason


def excuse(reason: str, failures: Failures = (BaseException,)) -> None:
    """The answer was not the real one, which matters only if the program then fails like this."""
    for watch in _watchers[-1:]:
        watch.excuses.append((reason, failures))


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
        file = os.path.basename(os.fsdecode(name))
        try:
            load(library, name, *args, **kwargs)
        except OSError as error:
            if not _CUDA_LIBRARY.search(str(error)):
                if "plugin" not in file.lower():
                    raise
                # Not noted: code that catches this does without the library on a GPU too.
                raise CudaLibraryError(f"{error}. Compiled plugins are not simulated.") from None
        else:
            if not any(hasattr(library, symbol) for symbol in _CUDA_SYMBOLS):
                return
        reason = f"{caller} loads {file}, and compiled CUDA or TensorRT code is not simulated."
        raise CudaLibraryError(note(reason))

    return __init__


def caller_outside(package: str) -> str:
    """The name of the module that called this function's caller, by way of `package`."""
    frame = sys._getframe(2)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(package):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))
