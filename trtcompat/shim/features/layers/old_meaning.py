"""The edits that make a network compute, for one build, what it did on the script's TensorRT."""

from __future__ import annotations

import contextlib
from typing import Iterator

from trtcompat.shim.features.layers import rnn
from trtcompat.shim.records import NetworkRecord


@contextlib.contextmanager
def applied(net: NetworkRecord) -> Iterator[None]:
    rnn.add_loops(net)
    yield
