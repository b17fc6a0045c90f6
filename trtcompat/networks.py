"""For networks that you build layer by layer, with no shim."""

from __future__ import annotations

import logging
import sys
import weakref

from trtcompat.backends.library import MODULE_NAMES, library_of
from trtcompat.backends.native import Network
from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.mending import rtx_faults, tensorrt8
from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS
from trtcompat.errors import InputError

__all__ = ["avoid_faults"]


def avoid_faults(network: Network, *, written_for: int | None = None) -> None:
    """Edit a finished network into an equal one that the installed TensorRT computes correctly.

    Call it just before the build. Inputs, outputs and layers keep their names and order.
    `trtcompat.build` and the shim do this for you.

    Args:
        network: What `builder.create_network` returned.
        written_for: The major version that the code was written for. With 9 or less, layers whose
            meaning changed in 10 get their old one. Without it, only TensorRT-RTX sees a change.
    """
    for module in filter(None, map(sys.modules.get, MODULE_NAMES)):
        if isinstance(network, getattr(module, "INetworkDefinition", ())):
            editor = NetworkEditor(library_of(module), network)
            is_old = written_for is not None and written_for < FIRST_WITHOUT_BINDINGS
            if is_old and not editor.library.can.bindings:
                tensorrt8.restore_old_meaning(editor, logging.getLogger("trtcompat").warning)
            rtx_faults.avoid_faults(editor)
            weakref.finalize(network, editor.borrowed_arrays.clear)
            return
    raise InputError(f"Expected a trt.INetworkDefinition, but got a {type(network).__name__}.")
