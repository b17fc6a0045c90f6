"""Showing how far a build is, and stopping it on Ctrl-C."""

from __future__ import annotations

import contextlib
import signal
import sys
import threading
from typing import TYPE_CHECKING, Any, Iterator

from trtcompat.backends.library import Library

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class BuildProgress:
    """One bar for each phase under way. `visible=None` shows them on a terminal."""

    def __init__(self, title: str, visible: bool | None) -> None:
        self.interrupted = False
        self._bars = _make_bars() if visible or (visible is None and _on_terminal()) else None
        self._tasks: dict[str, TaskID] = {}
        self.start_phase(title, steps=None)

    def __enter__(self) -> BuildProgress:
        if self._bars is not None:
            self._bars.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._hide()

    def _hide(self) -> None:
        bars, self._bars = self._bars, None
        if bars is not None:
            bars.stop()

    def start_phase(self, name: str, steps: int | None) -> None:
        if self._bars is not None and name not in self._tasks:
            self._tasks[name] = self._bars.add_task("  " * len(self._tasks) + name, total=steps)

    def complete_step(self, name: str, step: int) -> None:
        if self._bars is not None and name in self._tasks:
            self._bars.update(self._tasks[name], completed=step + 1)

    def finish_phase(self, name: str) -> None:
        if self._bars is not None and name in self._tasks:
            self._bars.remove_task(self._tasks.pop(name))

    @contextlib.contextmanager
    def watching(self, library: Library, config: Any) -> Iterator[None]:
        """Follow the builds that use this config, and raise KeyboardInterrupt after a Ctrl-C.

        Raised at once, it would surface in one of TensorRT's callbacks, which swallow it.
        """
        monitor = _make_monitor(library, self)
        if monitor is not None:
            library.unpatched(config).progress_monitor = monitor
        takes_signal = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if takes_signal:
            signal.signal(signal.SIGINT, self._interrupt)
        try:
            yield
        finally:
            if takes_signal:
                signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.interrupted:
            raise KeyboardInterrupt

    def _interrupt(self, *signal_arguments: object) -> None:
        self.interrupted = True
        if _on_terminal():  # in a notebook, a second interrupt must not end the kernel
            self._hide()
            print("Stopping when TensorRT allows. Ctrl-C again ends the process.", file=sys.stderr)
            signal.signal(signal.SIGINT, signal.SIG_DFL)


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _make_bars() -> Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
    )


def _make_monitor(library: Library, progress: BuildProgress) -> Any:
    """None on TensorRT 8, which neither reports progress nor lets a build be cancelled."""
    if not library.has("IProgressMonitor"):
        return None

    class Monitor(library.trt.IProgressMonitor):  # type: ignore[misc, name-defined]
        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            progress.start_phase(phase_name, num_steps)

        def step_complete(self, phase_name: str, step: int) -> bool:
            progress.complete_step(phase_name, step)
            return not progress.interrupted

        def phase_finish(self, phase_name: str) -> None:
            progress.finish_phase(phase_name)

    return Monitor()
