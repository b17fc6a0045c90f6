"""Which stock plugins can be built from standard layers, and which fields each takes."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from trtcompat.builder.stock_plugins import arithmetic, nms, sampling, ssd
from trtcompat.builder.stock_plugins.ops import FLOAT, Value
from trtcompat.dtypes import is_floating
from trtcompat.errors import BuildError


@dataclass(frozen=True)
class StockPlugin:
    name: str
    compute: Callable[..., Value | list[Value]]
    """Takes the inputs by position, and the fields by keyword."""
    outputs: int | Callable[[Mapping[str, Any]], int] = 1
    """Their number, or how the fields give it."""
    versions: tuple[str, ...] = ("1",)
    gone_in: int | None = None
    """The first major version of TensorRT without it. TensorRT-RTX has none of them."""
    has_namesakes: bool = False
    """Whether people commonly give their own plugins this name."""

    @property
    def fields(self) -> dict[str, type]:
        """The type of each: int, float or an array."""
        kinds: dict[object, type] = {"int": int, "float": float}
        return {p.name: kinds.get(p.annotation, np.ndarray) for p in self._keywords()}

    def count_outputs(self, fields: Mapping[str, Any]) -> int:
        return self.outputs(fields) if callable(self.outputs) else self.outputs

    def read_fields(self, given: Mapping[str, Any]) -> dict[str, object]:
        """Each field in its own type. Unknown ones are ignored, as the plugins did."""
        unknown = sorted(given.keys() - {*self.fields, "plugin_version", "plugin_namespace"})
        if unknown and self.has_namesakes:
            raise BuildError(
                f"NVIDIA's {self.name} has no field {unknown[0]!r}, so this is another plugin of "
                "that name. Load its library."
            )
        for parameter in self._keywords():
            if parameter.default is parameter.empty and parameter.name not in given:
                raise BuildError(f"{self.name} needs the field {parameter.name!r}. Give it.")
        known = {name: kind for name, kind in self.fields.items() if name in given}
        return {name: self._read(name, kind, given[name]) for name, kind in known.items()}

    def _keywords(self) -> list[inspect.Parameter]:
        parameters = inspect.signature(self.compute).parameters.values()
        return [parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]

    def _read(self, name: str, kind: type, given: Any) -> object:
        values = np.ravel(given)
        if not values.size or values.dtype.kind not in "biuf":
            raise BuildError(
                f"The field {name!r} of {self.name} is {given!r}. Give INT32 or FLOAT32 numbers."
            )
        return values.astype(FLOAT) if kind is np.ndarray else kind(values[0])

    def apply(self, inputs: Sequence[Value], fields: Mapping[str, Any]) -> list[Value]:
        """It computes in FP32, where no area or sum overflows, and gives the first input's type."""
        try:
            inspect.signature(self.compute).bind(*inputs, **fields)
        except TypeError as error:
            raise BuildError(f"{self.name} cannot take {len(inputs)} inputs: {error}.") from None
        # The cast is there for FP32 too: the FP16 pass goes no further than a cast.
        widened = [value.cast(FLOAT) if is_floating(value.dtype) else value for value in inputs]
        results = self.compute(*widened, **fields)
        dtype = next((value.dtype for value in inputs if is_floating(value.dtype)), FLOAT)
        return [
            value.cast(dtype) if value.dtype == FLOAT else value
            for value in (results if isinstance(results, list) else [results])
        ]


def _one_for_each_map(fields: Mapping[str, Any]) -> int:
    return int(fields.get("numLayers", 6))


_PLUGINS = (
    StockPlugin("BatchTilePlugin_TRT", arithmetic.batch_tile, gone_in=11),
    StockPlugin("BatchedNMSDynamic_TRT", nms.batched_nms_dynamic, outputs=4, gone_in=11),
    StockPlugin("BatchedNMS_TRT", nms.batched_nms, outputs=4, gone_in=11),
    StockPlugin("Clip_TRT", arithmetic.clip, gone_in=11),
    StockPlugin("CoordConvAC", arithmetic.coordinate_channels, gone_in=11),
    StockPlugin("CropAndResize", sampling.crop_and_resize, gone_in=11),
    StockPlugin("CropAndResizeDynamic", sampling.crop_and_resize, versions=("1", "2")),
    StockPlugin("CustomGeluPluginDynamic", arithmetic.gelu, gone_in=11),
    StockPlugin("CustomSkipLayerNormPluginDynamic", arithmetic.skip_layer_norm),
    StockPlugin(
        "DisentangledAttention_TRT", arithmetic.disentangled_attention, versions=("1", "2")
    ),
    StockPlugin("EfficientNMS_ONNX_TRT", nms.efficient_nms_onnx, gone_in=11),
    StockPlugin("EfficientNMS_TRT", nms.efficient_nms, outputs=4),
    StockPlugin("FlattenConcat_TRT", arithmetic.flatten_concat),
    StockPlugin("GridAnchorRect_TRT", ssd.grid_anchors, outputs=_one_for_each_map),
    StockPlugin("GridAnchor_TRT", ssd.grid_anchors, outputs=_one_for_each_map),
    StockPlugin("GroupNorm", arithmetic.group_norm, has_namesakes=True, gone_in=10),
    StockPlugin("GroupNormalizationPlugin", arithmetic.group_normalization),
    StockPlugin("InstanceNormalization_TRT", arithmetic.instance_norm, versions=("1", "2", "3")),
    StockPlugin("LReLU_TRT", arithmetic.leaky_relu, gone_in=11),
    StockPlugin("LayerNorm", arithmetic.layer_norm, has_namesakes=True, gone_in=10),
    StockPlugin(
        "MultiscaleDeformableAttnPlugin_TRT", sampling.deformable_attention, versions=("1", "2")
    ),
    StockPlugin("NMSDynamic_TRT", ssd.detection_output_dynamic, outputs=2, gone_in=11),
    StockPlugin("NMS_TRT", ssd.detection_output, outputs=2, gone_in=11),
    StockPlugin("Normalize_TRT", arithmetic.normalize, gone_in=11),
    StockPlugin("PillarScatterPlugin", arithmetic.scatter_pillars),
    StockPlugin("PriorBox_TRT", ssd.prior_box),
    StockPlugin("ROIAlign_TRT", sampling.roi_align, versions=("1", "2")),
    StockPlugin("Region_TRT", arithmetic.region),
    StockPlugin("Reorg_TRT", arithmetic.reorg, versions=("1", "2")),
    StockPlugin("ResizeNearest_TRT", sampling.resize_nearest),
    StockPlugin("ScatterND", arithmetic.scatter_nd, has_namesakes=True),
    StockPlugin("SeqLen2Spatial", arithmetic.sequence_to_image, gone_in=10),
    StockPlugin("SpecialSlice_TRT", arithmetic.special_slice, gone_in=11),
    StockPlugin("SplitGeLU", arithmetic.split_gelu, gone_in=10),
)
#: A standard operator that TensorRT's parser leaves to the plugin ROIAlign_TRT.
ROI_ALIGN = "RoiAlign"
STOCK_PLUGINS = {plugin.name: plugin for plugin in _PLUGINS}


def find_stock_plugin(name: str, version: str = "1", namespace: str = "") -> StockPlugin | None:
    plugin = STOCK_PLUGINS.get(name)
    return plugin if plugin and version in plugin.versions and not namespace else None
