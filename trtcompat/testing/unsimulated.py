"""Knowing that a program has met what the simulator lacks, even if it caught the error."""

from __future__ import annotations

import contextlib
import ctypes
import linecache
import os
import re
import sys
import traceback
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Iterator, NamedTuple, Sequence

from trtcompat import catalog
from trtcompat.recording.shared_file import Journal
from trtcompat.testing.probes import Probe
from trtcompat.testing.standins import NotSimulatedError

if TYPE_CHECKING:
    from trtcompat.shim.patching import Patcher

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
    r"\w+Error: (?s:.*)with arguments from the 'CUDA' backend": _TORCH,
    r"\w+Error: (Tried to instantiate dummy|module 'torch._C' has no attribute '_cuda)": _TORCH,
    r"AssertionError: (?s:.*)\n> .*\b(is_pinned|\w*memory_(allocated|reserved)|get_arch_list"
    r"|backends\.cudnn|torch\.accelerator|cuda\.\w+Tensor)\b": _TORCH,
}
_MISSING_NAME = re.compile(
    r"(\w+)'(?: object)? has no attribute '(\w+)'|()cannot import name '(\w+)' from 'tensorrt'"
)

own_libraries: list[str] = []
"""Why each of the program's own, which may hold plugins, did not load."""

_watchers: list[Watch] = []
_relays: list[tuple[Journal, int]] = []  # with the process that reads each


class CudaLibraryError(NotSimulatedError, OSError):
    """Also an `OSError`, which is what code that looks for a library expects."""


class Excuse(NamedTuple):
    """An answer was not the real one, which matters only if the program fails over it."""

    reason: str
    pattern: str
    """Is searched for in "Type: message", then a line "> " and the statement that failed."""


@dataclass
class Watch:
    met: list[str] = field(default_factory=list)
    excuses: list[Excuse] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    at_fault: bool = False
    """A child process has failed in a way that no limit explains."""

    def include(self, other: Watch) -> None:
        self.met += other.met
        self.excuses += other.excuses
        self.at_fault |= other.at_fault

    def reason(self, failure: BaseException | None) -> str | None:
        """Why the outcome says nothing of the program, if that is so."""
        if failure is None:
            return next(iter(self.met), None)
        if self.at_fault or _is_a_removed_name(failure):
            return None
        text = _described(failure)
        excuses = (reason for reason, pattern in self.excuses if re.search(pattern, text))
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
        self.journal, self._read_to = Journal(), 0
        _relays.append((self.journal, os.getpid()))

    def news(self) -> Watch:
        """Since the last call."""
        entries, self._read_to = self.journal.since(self._read_to)
        news = Watch()
        for entry in entries.values():
            excuses = [Excuse(*excuse) for excuse in entry.pop("excuses", ())]
            news.include(Watch(**entry, excuses=excuses))
        return news

    def close(self) -> None:
        _relays.remove((self.journal, os.getpid()))
        self.journal.close()


def relay_to(address: Sequence[str], parent: int) -> None:
    """A step for child processes."""
    _relays.insert(0, (Journal(address), parent))
    report = sys.excepthook

    def note_and_report(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        for reason in filter(None, [_symptom_in(error)]):
            note(reason)
        _relay(at_fault=_is_a_removed_name(error))
        report(kind, error, trace)

    sys.excepthook = note_and_report


def _relay(**entry: object) -> None:
    """Fields of a `Watch`."""
    for journal, reader in _relays[-1:]:
        if reader != os.getpid():
            with contextlib.suppress(OSError):  # the reader has gone
                journal.add(**entry)


def note(reason: str) -> str:
    for watch in _watchers[-1:]:
        watch.met.append(reason)
        watch.probes += Probe.under_way(reason)
    _relay(met=[reason])
    return reason


def excuse(reason: str, pattern: str) -> None:
    for watch in _watchers[-1:]:
        watch.excuses.append(Excuse(reason, pattern))
    _relay(excuses=[(reason, pattern)])


def refuse(reason: str) -> NotSimulatedError:
    return NotSimulatedError(note(reason))


def _is_a_removed_name(failure: BaseException) -> bool:
    """What the matrix is there to find, and no limit of the simulator's brings about."""
    error = failure.__cause__ or failure  # pytest wraps one from an import
    found = isinstance(error, (AttributeError, ImportError)) and _MISSING_NAME.search(str(error))
    if not found:
        return False
    owner, name = (group for group in found.groups() if group is not None)
    return catalog.find(catalog.MODULE if owner == "tensorrt" else owner, name) is not None


def _described(failure: BaseException) -> str:
    lines = [
        linecache.getline(frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(failure.__traceback__)
        if "__unittest" not in frame.f_globals
    ]
    return f"{type(failure).__name__}: {failure}\n> {''.join(lines[-1:]).strip()}"


def _symptom_in(error: BaseException | None) -> str | None:
    seen = []
    while error is not None and error not in seen:
        seen.append(error)
        if isinstance(error, NotSimulatedError):
            return str(error)
        text = _described(error)
        for pattern, meaning in _SYMPTOMS.items():
            if re.match(pattern, text):
                first_line = str(error).partition("\n")[0]
                return f"{meaning}: {first_line}" if meaning else first_line
        error = error.__cause__ or error.__context__
    return None


def guard_loading(patcher: Patcher) -> None:
    """Have `ctypes` refuse CUDA, which knows nothing of simulated memory."""
    load = ctypes.CDLL.__init__

    def __init__(library: ctypes.CDLL, name: Any, *args: Any, **kwargs: Any) -> None:
        caller = caller_outside("ctypes")
        if name is None or _MAY_LOAD.match(caller):
            load(library, name, *args, **kwargs)
            return
        folder, file = os.path.split(os.fsdecode(name))
        reason = f"{caller} loads {file}, and compiled CUDA or TensorRT code is not simulated."
        try:
            load(library, name, *args, **kwargs)
        except OSError as error:
            if not _CUDA_LIBRARY.search(str(error)):
                if "plugin" not in file.lower() and os.path.basename(folder) != "plugins":
                    raise
                # Not noted yet: code that catches this may do without the library on a GPU too.
                own_libraries.append(reason)
                raise CudaLibraryError(f"{error}. Compiled plugins are not simulated.") from None
        else:
            if not any(hasattr(library, symbol) for symbol in _CUDA_SYMBOLS):
                return
        if not _CUDA_LIBRARY.match(file):
            own_libraries.append(reason)
        raise CudaLibraryError(note(reason))

    patcher.set(ctypes.CDLL, "__init__", __init__)
    patcher.on_undo(own_libraries.clear)


def caller_outside(package: str) -> str:
    """The name of the module that called this function's caller, by way of `package`."""
    frame = sys._getframe(2)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(package):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))
