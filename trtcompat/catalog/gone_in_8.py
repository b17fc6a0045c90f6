"""What TensorRT 5 to 7 had and 8.0 removed."""

from __future__ import annotations

from trtcompat.catalog.advice import CONVERT_TO_ONNX, DROP_IT, REWRITE_PLUGIN, REWRITE_RNN
from trtcompat.catalog.model import MODULE, Fidelity, Group, by_feature

LAST = (7, 2)

_module = Group(MODULE, LAST)
_builder = Group("Builder", LAST)
_network = Group("INetworkDefinition", LAST)

CHANGES = by_feature(
    building=[
        *_builder.exact("build_cuda_engine", "`build_serialized_network` with a builder config"),
        *_builder.exact("max_workspace_size", "`config.set_memory_pool_limit`"),
        *_builder.approximate("fp16_mode", "`BuilderFlag.FP16`, or on 11 an FP16 model"),
        *_builder.approximate("int8_mode", "`BuilderFlag.INT8`, or on 11 a quantized model"),
        *_builder.approximate(
            "int8_calibrator", "`config.int8_calibrator`, or on 11 a quantized model"
        ),
        *_builder.approximate(
            "strict_type_constraints",
            "`BuilderFlag.PREFER_PRECISION_CONSTRAINTS`",
            "On 11 the network's types always hold.",
        ),
        *_builder.exact("refittable", "`BuilderFlag.REFIT`"),
        *_builder.exact("debug_sync", "`BuilderFlag.DEBUG`"),
        *_builder.exact("average_find_iterations", "`config.avg_timing_iterations`"),
        *_builder.approximate("min_find_iterations", "", DROP_IT),
    ],
    loading=[
        *Group("ICudaEngine", LAST).approximate(
            "max_workspace_size", "`device_memory_size_v2`", "It also counts activation memory."
        ),
        *Group("Runtime", LAST).changed(
            "deserialize_cuda_engine", Fidelity.APPROXIMATE, "It no longer takes a plugin factory."
        ),
    ],
    layers=[
        *_network.exact("add_matrix_multiply_deprecated", "`add_matrix_multiply`"),
        *Group("IMatrixMultiplyLayer", LAST).exact(
            "transpose0 transpose1", "`op0` and `op1` with `MatrixOperation.TRANSPOSE`"
        ),
        *Group("IResizeLayer", LAST).approximate(
            "align_corners", "`coordinate_transformation` with `ALIGN_CORNERS`"
        ),
        *Group("ITensor", LAST).approximate(
            "get_dynamic_range", "`dynamic_range`, or on 11 Q/DQ layers"
        ),
    ],
    tensorrt4=[
        *_module.renamed(DimsCHW="Dims3", DimsNCHW="Dims4"),
    ],
    renames=[
        *_network.impossible("add_plugin add_plugin_ext", REWRITE_PLUGIN),
        *_network.impossible("add_rnn", REWRITE_RNN),
        *_network.impossible(
            "convolution_output_dimensions_formula deconvolution_output_dimensions_formula "
            "pooling_output_dimensions_formula",
            "Set `padding_mode` on each layer.",
        ),
        *Group("LayerType", LAST).impossible("RNN", REWRITE_RNN),
        *Group("OnnxParser", LAST).impossible(
            "get_refit_map", "Name the weights on the `Refitter`."
        ),
        *Group("Dims", LAST).impossible("get_type", "Dimensions no longer have types."),
        *_module.impossible("DimensionType", "Dimensions no longer have types."),
        *_module.impossible("IOutputDimensionsFormula", "Set `padding_mode` on each layer."),
        *_module.impossible("IPlugin IPluginExt IPluginFactory IPluginLayer", REWRITE_PLUGIN),
        *_module.impossible("IRNNLayer", REWRITE_RNN),
        *_module.impossible(
            "ICaffePluginFactory ICaffePluginFactoryExt IUffPluginFactory IUffPluginFactoryExt",
            CONVERT_TO_ONNX,
        ),
    ],
)
