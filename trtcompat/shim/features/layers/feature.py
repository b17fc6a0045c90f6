"""When this feature is needed, and what it then patches."""

from __future__ import annotations

from trtcompat.shim.core import Shim
from trtcompat.shim.features.layers import (
    caffe_padding,
    fully_connected,
    layer,
    network,
    resize,
    rnn,
    tensors,
)


def applies(shim: Shim) -> bool:
    return shim.builds_for_older_code


def apply(shim: Shim) -> None:
    for part in (network, layer, tensors, fully_connected, caffe_padding, resize, rnn):
        part.apply(shim)
