"""TensorRT's log. Its calls fail with False or None, and give the reason only here."""

from __future__ import annotations

import contextlib
import logging
import re
import threading
from typing import Any, Iterator

# Warnings that users cannot act on: integer widths, which the uniform interface converts and
# checks, what 8.5 tells itself on each shape in a later profile, and that another logger exists.
_HANDLED_HERE = re.compile(
    r"has Int64 binding|with INT64 weights|Using bindingIndex = \d+ instead|The logger passed into"
)


class _ThreadState(threading.local):
    captured: list[str] | None = None
    last_error = ""


class Log:
    """Forwards TensorRT's messages to the Python logger "trtcompat.tensorrt"."""

    def __init__(self, ilogger: Any) -> None:
        python_logger = logging.getLogger("trtcompat.tensorrt")
        levels = (logging.CRITICAL, logging.ERROR, logging.WARNING, logging.INFO, logging.DEBUG)
        self._state = state = _ThreadState()

        class Logger(ilogger):  # type: ignore[misc]
            def log(self, severity: Any, message: str) -> None:
                level = levels[int(severity)]
                if level >= logging.ERROR:
                    if state.captured is None:
                        state.last_error = message
                    else:
                        state.captured.append(message.strip())
                        level = logging.DEBUG
                elif level == logging.WARNING and _HANDLED_HERE.search(message):
                    level = logging.INFO
                python_logger.log(level, "%s", message)

        self.logger: Any = Logger()
        """The `trt.ILogger` to hand to builders, parsers and runtimes."""

    @contextlib.contextmanager
    def capture(self, *, pass_on: bool = False) -> Iterator[list[str]]:
        """Collect this thread's errors for an exception, rather than print them.

        With `pass_on`, an enclosing capture gets them too.
        """
        outer = self._state.captured
        errors: list[str] = []
        self._state.captured = errors
        try:
            yield errors
        finally:
            self._state.captured = outer
            if outer is not None and pass_on:
                outer += errors

    def take_error(self) -> str:
        """This thread's last uncaptured error, for paths too hot to capture."""
        error, self._state.last_error = self._state.last_error, ""
        return error.strip()


def quote(*errors: str) -> str:
    """TensorRT's own words, ready to end a message; empty if it said nothing."""
    lines = "".join(f"\n  {error}" for error in dict.fromkeys(errors) if error)
    return f"\nTensorRT said:{lines}" if lines else ""
