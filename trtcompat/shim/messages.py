"""Saying why something failed. Most old scripts ignore the False or None that tells them so."""

from __future__ import annotations

import sys

from trtcompat.shim import scope

_said: set[str] = set()


def say_once(message: str) -> None:
    """Print a message on stderr, with the user's file and line, unless it was printed before."""
    if message in _said:
        return
    _said.add(message)
    frame = scope.users_frame()
    say(f"{frame.f_code.co_filename}:{frame.f_lineno}: {message}")


def say(message: str) -> None:
    # Not `warnings`: scripts of this age silence those, to be rid of TensorRT's own.
    print(f"trtcompat: {message}", file=sys.stderr)


def forget() -> None:
    _said.clear()
