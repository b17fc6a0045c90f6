"""Saying why something failed. Most old scripts ignore the False or None that tells them so."""

from __future__ import annotations

import sys

from trtcompat.shim import scope, state


def say_once(message: str) -> None:
    """Print a message on stderr, with the user's file and line, unless it was printed before."""
    frame = scope.users_frame()
    announce(message, place=f"{frame.f_code.co_filename}:{frame.f_lineno}: ")


def announce(message: str, place: str = "") -> None:
    if message not in state.current.said:
        state.current.said.add(message)
        say(place + message)


def say(message: str) -> None:
    # Not `warnings`: scripts of this age silence those, to be rid of TensorRT's own.
    print(f"trtcompat: {message}", file=sys.stderr)
