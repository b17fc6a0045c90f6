"""A linear resize sampled half-pixel until it was given a `coordinate_transformation`.

TensorRT 8.5.3 reads that property as ASYMMETRIC meanwhile. Later ones also compute it.
"""

from __future__ import annotations

from trtcompat.backends.native import Layer
from trtcompat.builder.editor import NetworkEditor
from trtcompat.shim.core import Shim
from trtcompat.shim.records import NetworkRecord

#: Its entry in `LayerRecord.assigned` is None while the script leaves it at the default.
SAMPLING = "coordinate_transformation"


def apply(shim: Shim) -> None:
    def aligns_corners(layer: Layer) -> bool:
        return bool(layer.coordinate_transformation.name == "ALIGN_CORNERS")

    def align_corners(layer: Layer, wanted: bool) -> None:
        members = shim.patched.ResizeCoordinateTransformation
        layer.coordinate_transformation = members.ALIGN_CORNERS if wanted else members.ASYMMETRIC
        record = shim.records.layers.get(layer)
        if record is not None and not wanted:
            record.assigned[SAMPLING] = None

    shim.restore("IResizeLayer", "align_corners", property(aligns_corners, align_corners))


def sample_as_by_default(net: NetworkRecord, editor: NetworkEditor) -> None:
    trt = net.library.trt
    for index, record in net.layers.items():
        if record.assigned.get(SAMPLING, ...) is None:
            layer = net.own.get_layer(index)
            object.__setattr__(layer, "__class__", trt.IResizeLayer)
            if editor.own(layer).resize_mode.name == "LINEAR":
                half_pixel = trt.ResizeCoordinateTransformation.HALF_PIXEL
                editor.assign(editor.own(layer), SAMPLING, half_pixel)
