"""`allowed_formats`, which TensorRT 8 kept for any tensor. Later ones keep it only while marked."""

from __future__ import annotations

from trtcompat.backends.native import Tensor
from trtcompat.shim import eras
from trtcompat.shim.records import NetworkRecord


def read(net: NetworkRecord, tensor: Tensor) -> int:
    own = net.library.own(tensor)
    return net.tensor_formats.get(own.name, own.allowed_formats)


def assign(net: NetworkRecord, tensor: Tensor, formats: int) -> None:
    own, is_kept = net.library.own(tensor), eras.has_bindings(net.era)
    if formats != read(net, tensor):
        net.note_edit()
    if own.is_network_input or own.is_network_output or not is_kept:
        own.allowed_formats = formats
    if is_kept and not own.is_network_input:
        net.tensor_formats[own.name] = int(formats)


def after_marking(net: NetworkRecord, tensor: Tensor) -> None:
    own = net.library.own(tensor)
    if own.allowed_formats != read(net, tensor):
        own.allowed_formats = read(net, tensor)
