"""NVIDIA's stock plugins, built from standard layers where the installed TensorRT lacks them."""

from __future__ import annotations

import re

from trtcompat.backends.library import Library
from trtcompat.backends.plugins import is_registered
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.stock_plugins.table import ROI_ALIGN, STOCK_PLUGINS

# A node's operator as protobuf writes it: field 4, then the length. Finding it needs no onnx.
_NAMED_IN_A_NODE = re.compile(
    b"|".join(
        re.escape(b'"%c%s' % (len(name), name.encode()))
        for name in (*STOCK_PLUGINS, ROI_ALIGN)
        if name != "ScatterND"
    )
)


def with_standard_nodes(model: OnnxModel, library: Library | None = None) -> OnnxModel:
    """The model without the stock plugins that `library` lacks, or else without any."""

    def lacks(name: str, version: str) -> bool:
        if name == ROI_ALIGN:  # the parser asks for the version that is current
            return library is not None and all(lacks("ROIAlign_TRT", each) for each in "12")
        return library is None or not is_registered(library, name, version)

    named = {match[2:].decode() for match in _NAMED_IN_A_NODE.findall(model.data)}
    missing = sorted(name for name in named if lacks(name, "1"))
    if not missing:
        return model
    proto = model.decode(f"Building {' and '.join(missing)} from standard layers")
    from trtcompat.builder.stock_plugins.onnx_nodes import replace_nodes  # imports onnx

    return model.edited(proto) if replace_nodes(proto, lacks) else model
