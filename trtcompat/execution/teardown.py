"""Destroying TensorRT-RTX's execution contexts only while no CUDA graph is being captured.

A context's threads free memory as they end. During a capture in CUDA's global mode that spoils
the capture, and RTX 1.4 corrupts the heap. The garbage collector can close an engine at any time.
"""

from __future__ import annotations

import _thread
import atexit
import contextlib
import sys
from queue import SimpleQueue
from typing import Callable

from trtcompat.cuda.driver import LEGACY_STREAM, Driver
from trtcompat.cuda.host import leak
from trtcompat.cuda.provider import Provider
from trtcompat.errors import TrtCompatError

_CAPTURE_UNSUPPORTED = 900
_postponed: dict[Callable[[], None], Provider] = {}


def destroy_outside_captures(provider: Provider, destroy: Callable[[], None]) -> None:
    """Now, or else at the first `destroy_postponed` after the capture."""
    _postponed[destroy] = provider
    destroy_postponed()


def destroy_postponed() -> None:
    """On a caller's thread, since one of ours could run into the program's next capture."""
    for destroy, provider in _postponed.copy().items():
        if not provider.context.forked:
            with provider.context.active():
                if _is_any_capture_open(provider):
                    return
                if _postponed.pop(destroy, None) is not None:  # or another thread was first
                    destroy()


def _is_any_capture_open(provider: Provider) -> bool:
    driver = provider.driver
    if driver is None:
        return False
    try:
        # The legacy stream answers for every blocking one. CUDA has no list of the others.
        answers = map(driver.api.cuStreamIsCapturing, [LEGACY_STREAM, *_torch_streams()])
        if any(int(failed) or int(status) for failed, status in answers):
            return True
        with contextlib.closing(provider.create_stream()) as idle:
            return _is_refused_on_a_new_thread(driver, idle.handle)
    except TrtCompatError:  # once CUDA is broken, free what still can be
        return False


def _torch_streams() -> list[int]:
    cuda = sys.modules.get("torch.cuda")
    if not (cuda and hasattr(cuda, "graph") and cuda.is_initialized()):
        return []
    streams = cuda.current_stream(), cuda.graph.default_capture_stream
    return [stream.cuda_stream for stream in streams if stream is not None]


def _is_refused_on_a_new_thread(driver: Driver, idle: int) -> bool:
    """This spoils just the captures that RTX's threads would, but crashes nothing."""
    if sys.is_finalizing():  # before Python 3.12, the thread would start and never run
        return False
    answer: SimpleQueue[int] = SimpleQueue()
    try:  # not `threading`, whose locks this thread may hold when the garbage collector runs
        _thread.start_new_thread(lambda: answer.put(int(driver.api.cuStreamQuery(idle)[0])), ())
    except RuntimeError:  # no thread can start
        return False
    return answer.get() == _CAPTURE_UNSUPPORTED


@atexit.register
def _at_exit() -> None:
    leak(_postponed)  # what is left then must not meet the interpreter's own clean-up
    destroy_postponed()
