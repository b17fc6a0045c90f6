"""Seeing every engine call, by wrapping TensorRT's own methods beneath the shim and the library."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
import time
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from trtcompat.backends.library import MODULE_NAMES, Library, library_of
from trtcompat.dtypes import Array
from trtcompat.recording.buffers import Buffer, ContextNotes, Launch, buffers_of
from trtcompat.recording.caller import Caller, find_caller
from trtcompat.recording.calls import Call, Tensor, digest_of
from trtcompat.recording.memory import find_memory
from trtcompat.recording.spool import Spool
from trtcompat.shim.importing import ImportHook
from trtcompat.shim.messages import announce
from trtcompat.shim.patching import Patcher
from trtcompat.shim.side_table import SideTable

_OWNER = "IExecutionContext"
_PARAMETERS = {
    "execute": ("batch_size", "bindings"),
    "execute_async": ("batch_size", "bindings", "stream_handle"),
    "execute_v2": ("bindings",),
    "execute_async_v2": ("bindings", "stream_handle"),
    "execute_async_v3": ("stream_handle",),
}

Method = Callable[..., Any]


class Tap:
    """Create it before the shim is installed, which keeps the methods that it finds."""

    def __init__(self, spool: Spool | None = None) -> None:
        self.spool = spool
        """Where calls go now. With None they are not looked at."""
        self._notes = SideTable(lambda context: ContextNotes())
        self._patcher = Patcher()
        hook = _InnerImportHook(self._patcher)
        for name in MODULE_NAMES:
            hook.after_import(name, self._wrap)

    def close(self) -> None:
        self._patcher.undo()

    def _wrap(self, module: ModuleType) -> None:
        if not hasattr(module, _OWNER) or library_of(module).is_intercepted:
            return
        library = library_of(module)
        wrappers = {name: functools.partial(self._running, library, name) for name in _PARAMETERS}
        wrappers["set_tensor_address"] = functools.partial(self._noting, ContextNotes.bound)
        wrappers["set_output_allocator"] = functools.partial(self._noting, ContextNotes.allocated)
        for name, wrap in wrappers.items():
            if library.has(f"{_OWNER}.{name}"):
                self._patcher.on_undo(library.intercept(_OWNER, name, wrap))

    def _noting(self, note: Method, method: Method) -> Method:
        def noted(context: Any, *arguments: Any, **keywords: Any) -> Any:
            result = method(context, *arguments, **keywords)
            note(self._notes.of(context), *arguments, **keywords)
            return result

        return noted

    def _running(self, library: Library, name: str, method: Method) -> Method:
        def run(context: Any, *arguments: Any, **keywords: Any) -> Any:
            spool, call = self.spool, None
            if spool is not None:
                with _leaving_out_failures(spool):
                    launch = Launch.of({**dict(zip(_PARAMETERS[name], arguments)), **keywords})
                    call = _begin(spool, library, context, launch, self._notes.of(context))
            result = method(context, *arguments, **keywords)
            if spool is not None and call is not None:
                with _leaving_out_failures(spool):
                    call.end(bool(result))
            return result

        return run


def tap_process() -> None:
    """A `startup.Step`: for the rest of the process, calls go to the spool that it inherited."""
    Tap(Spool.inherited())


@contextlib.contextmanager
def _leaving_out_failures(spool: Spool) -> Iterator[None]:
    """The program must go on as it would have, bad arguments and full disks included."""
    try:
        yield
    except Exception as error:
        try:
            spool.leave_out(f"calls that could not be read ({type(error).__name__}: {error})")
        except OSError as cause:
            announce(f"engine calls of this process are neither recorded nor compared: {cause}.")


def _begin(
    spool: Spool, library: Library, context: Any, launch: Launch, notes: ContextNotes
) -> _OpenCall | None:
    caller = find_caller(sys._getframe())
    if caller.is_builder:
        return None
    if find_memory().is_capturing(launch.stream):
        spool.leave_out("calls captured in a CUDA graph, with all their replays")
        return None
    if not spool.admits_call():
        return None
    buffers = functools.partial(buffers_of, library, context, launch, notes, caller)
    return _OpenCall(spool, library, launch.stream, caller, buffers)


class _OpenCall:
    """Reads the inputs at once, since an output may share their memory."""

    def __init__(
        self,
        spool: Spool,
        library: Library,
        stream: int,
        caller: Caller,
        buffers: Callable[..., list[Buffer]],
    ) -> None:
        self._spool, self._library, self._stream = spool, library, stream
        self._caller, self._buffers = caller, buffers
        self._started = time.time_ns()
        self._arrays: dict[str, Array] = {}
        self._inputs = tuple(map(self._read, buffers(inputs=True)))

    def end(self, succeeded: bool) -> None:
        call = Call(
            self._inputs,
            tuple(map(self._read, self._buffers(inputs=False))) if succeeded else (),
            succeeded,
            raw=not self._caller.is_library,
            file=self._caller.file,
            line=self._caller.line,
            thread=f"{os.getpid()}.{threading.get_ident()}",
            tensorrt=str(self._library),
        )
        self._spool.add(call, self._started, self._arrays)

    def _read(self, buffer: Buffer) -> Tensor:
        values, problem = buffer.values, buffer.problem
        if values is None and not problem:
            values = np.empty(buffer.shape, buffer.stored_as)
            data = values.reshape(-1).view(np.uint8)
            if data.size and not find_memory().read(data, buffer.address, self._stream):
                problem = "its buffer is missing or too short"
        if values is None or problem:
            self._spool.leave_out(f"the values of {buffer.name!r}, as {problem}")
            return Tensor(buffer.name, buffer.dtype.name, buffer.shape, None)
        data = values.astype(buffer.dtype, copy=False).reshape(-1).view(np.uint8)
        digest = digest_of(data)
        self._arrays[digest] = data
        return Tensor(buffer.name, buffer.dtype.name, buffer.shape, digest)


class _InnerImportHook(ImportHook):
    """The shim's hook asks this one, which must not ask it back."""

    def real_spec(self, name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
        finders = (finder for finder in sys.meta_path if not isinstance(finder, ImportHook))
        specs = (finder.find_spec(name, path) for finder in finders if hasattr(finder, "find_spec"))
        return next(filter(None, specs), None)
