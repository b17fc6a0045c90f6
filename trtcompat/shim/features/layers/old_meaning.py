"""The edits that make a network compute, for one build, what it did on the script's TensorRT."""

from __future__ import annotations

import contextlib
from typing import Iterator

from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.mending import rtx_faults, tensorrt8
from trtcompat.shim import eras, messages
from trtcompat.shim.features.layers import resize, rnn
from trtcompat.shim.records import NetworkRecord


@contextlib.contextmanager
def applied(net: NetworkRecord) -> Iterator[None]:
    rnn.add_loops(net)
    with NetworkEditor(net.library, net.network) as editor:
        if eras.has_bindings(net.era) and not net.library.can.bindings:
            resize.sample_as_by_default(net, editor)
            if not net.parsed:
                tensorrt8.restore_old_meaning(editor, messages.say_once)
            if net.implicit and not net.parsed:
                tensorrt8.zero_negative_indices(editor)
        rtx_faults.avoid_faults(editor)
        yield
