"""`pycuda.tools`: choosing the default device."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Callable

from .driver import Context, Device, Error


def make_default_context(ctx_maker: Callable[[Device], Context] | None = None) -> Context:
    """On the device that $CUDA_DEVICE or ~/.cuda_device names, or else the first that is free."""
    make = ctx_maker or Device.make_context
    chosen = _chosen_device()
    *others, last = range(max(Device.count(), 1)) if chosen is None else [chosen]
    for number in others:
        with contextlib.suppress(Error):
            return make(Device(number))
    return make(Device(last))


def _chosen_device() -> int | None:
    source, text = "$CUDA_DEVICE", os.environ.get("CUDA_DEVICE")
    if text is None:
        source = os.path.expanduser("~/.cuda_device")
        try:
            text = Path(source).read_text("utf-8-sig", "replace")
        except OSError:
            return None
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"{source} holds {text!r}. Give a GPU's number, such as 0.") from None


def clear_context_caches() -> None:
    """pycuda caches compiled kernels by context; there are none here."""


def _push_primary_context(device: Device) -> Context:
    context = device.retain_primary_context()
    context.push()
    return context
