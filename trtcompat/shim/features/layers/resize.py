"""A linear resize sampled half-pixel until one of three properties was assigned.

Meanwhile TensorRT 8.5.3 reads `coordinate_transformation` as ASYMMETRIC, which later ones compute.
"""

from __future__ import annotations

from trtcompat.backends.native import Layer
from trtcompat.builder.editor import NetworkEditor
from trtcompat.shim.core import Shim
from trtcompat.shim.records import LayerRecord, NetworkRecord

_SAMPLING = ("coordinate_transformation", "nearest_rounding", "selector_for_single_pixel")
#: In `LayerRecord.assigned`, while the script has assigned none of them.
_BY_DEFAULT = "samples_by_default"


def apply(shim: Shim) -> None:
    def aligns_corners(layer: Layer) -> bool:
        return bool(layer.coordinate_transformation.name == "ALIGN_CORNERS")

    def align_corners(layer: Layer, wanted: bool) -> None:
        members = shim.patched.ResizeCoordinateTransformation
        layer.coordinate_transformation = members.ALIGN_CORNERS if wanted else members.ASYMMETRIC
        record = shim.records.layers.get(layer)
        if record is not None and not wanted:
            note_default(record)

    shim.restore("IResizeLayer", "align_corners", property(aligns_corners, align_corners))


def note_default(record: LayerRecord) -> None:
    record.assigned[_BY_DEFAULT] = True


def note_assignment(record: LayerRecord, name: str) -> None:
    if name in _SAMPLING:
        record.assigned.pop(_BY_DEFAULT, None)


def sample_as_by_default(net: NetworkRecord, editor: NetworkEditor) -> None:
    trt = net.library.trt
    for index, record in net.layers.items():
        if _BY_DEFAULT in record.assigned:
            layer = net.unpatched.get_layer(index)
            object.__setattr__(layer, "__class__", trt.IResizeLayer)
            if editor.unpatched(layer).resize_mode.name == "LINEAR":
                half_pixel = trt.ResizeCoordinateTransformation.HALF_PIXEL
                editor.assign(editor.unpatched(layer), "coordinate_transformation", half_pixel)
