"""TensorRT 8's names for unnamed layers and tensors. Bindings and calibration caches use them."""

from __future__ import annotations

import bisect
import re
from typing import Sequence

from trtcompat.backends.native import Tensor
from trtcompat.shim import eras
from trtcompat.shim.records import NetworkRecord

_UNNAMED = re.compile(r"\(Unnamed Layer\* \d+\) \[(.*?)\]")


def name_new_layer(
    net: NetworkRecord, index: int, outputs: Sequence[Tensor], kind: str | None = None
) -> None:
    """Its number does not count the shim's layers, and before 10 its outputs counted from 1."""
    if net.era is None:
        return
    number = index - bisect.bisect_left(net.helpers, index)
    name = _UNNAMED.sub(
        lambda found: f"(Unnamed Layer* {number}) [{kind or found[1]}]", net.own_layer(index).name
    )
    if number != index and net.own_layer(number).name == name:
        rename_layer(net, number, f"{name} (added)")
    rename_layer(net, index, name)
    for slot, tensor in enumerate(outputs if eras.has_bindings(net.era) else (), 1):
        suffix = f"_{slot}" if len(outputs) > 1 else ""
        rename_tensor(net, tensor, f"{name}_output{suffix}")


def rename_layer(net: NetworkRecord, index: int, name: str) -> None:
    """An output that was given no name of its own follows its layer's."""
    before = net.output_names(index)
    net.own_layer(index).name = name
    for names in zip(before, net.output_names(index)):
        net.follow_renaming(*names)


def rename_tensor(net: NetworkRecord, tensor: Tensor, name: str) -> None:
    unpatched = net.library.unpatched(tensor)
    net.follow_renaming(unpatched.name, name)
    unpatched.name = name
