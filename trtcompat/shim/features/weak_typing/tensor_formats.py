"""`allowed_formats`, which TensorRT 8 kept for any tensor. Later ones keep it only while marked."""

from __future__ import annotations

from trtcompat.backends.native import Tensor
from trtcompat.shim import eras
from trtcompat.shim.records import NetworkRecord


def read(net: NetworkRecord, tensor: Tensor) -> int:
    unpatched = net.library.unpatched(tensor)
    return net.tensor_formats.get(unpatched.name, unpatched.allowed_formats)


def assign(net: NetworkRecord, tensor: Tensor, formats: int) -> None:
    unpatched, is_kept = net.library.unpatched(tensor), eras.has_bindings(net.era)
    if formats != read(net, tensor):
        net.note_edit()
    if unpatched.is_network_input or unpatched.is_network_output or not is_kept:
        unpatched.allowed_formats = formats
    if is_kept and not unpatched.is_network_input:
        net.tensor_formats[unpatched.name] = int(formats)


def after_marking(net: NetworkRecord, tensor: Tensor) -> None:
    unpatched = net.library.unpatched(tensor)
    if unpatched.allowed_formats != read(net, tensor):
        unpatched.allowed_formats = read(net, tensor)
