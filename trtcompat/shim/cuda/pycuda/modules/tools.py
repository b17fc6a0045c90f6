"""`pycuda.tools`: choosing the default device."""

from __future__ import annotations

import os
from typing import Callable

from .driver import Context, Device


def make_default_context(ctx_maker: Callable[[Device], Context] | None = None) -> Context:
    device = Device(int(os.environ.get("CUDA_DEVICE", "0")))
    return (ctx_maker or Device.make_context)(device)


def clear_context_caches() -> None:
    """pycuda caches compiled kernels by context; there are none here."""


def _push_primary_context(device: Device) -> Context:
    context = device.retain_primary_context()
    context.push()
    return context
