"""What TensorRT 10 had and 11 removed or changed. Most of it went with weak typing."""

from __future__ import annotations

from trtcompat.catalog.advice import DROP_IT
from trtcompat.catalog.model import MODULE, Fidelity, Group, by_feature

LAST = (10, 16)

_module = Group(MODULE, LAST)
_engine = Group("ICudaEngine", LAST)
_config = Group("IBuilderConfig", LAST)
_parser = Group("OnnxParser", LAST)
_registry = Group("IPluginRegistry", LAST)
_flag = Group("BuilderFlag", LAST)

_QUANTIZED = "a model with Q/DQ nodes"
_QUANTIZE_FIRST = "Quantize the model before building, as `trtcompat build --precision int8` does."
_NO_RANGES = "Put the scales in Q/DQ layers: `add_quantize` and `add_dequantize`."
_TIMING_CACHE = "Pin tactics with an editable timing cache."
_FINDS_V3 = "It also finds `IPluginV3` creators."
_CASTS = "`add_cast` and weights of the wanted type"

CHANGES = by_feature(
    loading=[
        *_engine.renamed(
            "The values 0 and -1 no longer mean off and automatic.",
            "values",
            weight_streaming_budget="weight_streaming_budget_v2",
        ),
        *_engine.constant("minimum_weight_streaming_budget", Fidelity.APPROXIMATE, "0"),
        *_engine.exact(
            "create_execution_context_without_device_memory",
            "`create_execution_context(trt.ExecutionContextAllocationStrategy.USER_MANAGED)`",
        ),
        *Group("IExecutionContext", LAST).approximate(
            "all_shape_inputs_specified", "the names that `infer_shapes()` returns"
        ),
        *_module.approximate("IStreamReader", "`IStreamReaderV2`, or bytes"),
    ],
    implicit_batch=[
        *_engine.constant("has_implicit_batch_dimension", Fidelity.EXACT, "False"),
    ],
    plugins=[
        *_registry.renamed(_FINDS_V3, "keywords", get_plugin_creator="get_creator"),
    ],
    building=[
        *_flag.approximate(
            "FP16 BF16",
            "a model converted to that type",
            "The network's own types now decide the precision.",
        ),
        *_flag.approximate("INT8 FP8 INT4 FP4", _QUANTIZED),
        *_flag.moot(
            "OBEY_PRECISION_CONSTRAINTS PREFER_PRECISION_CONSTRAINTS",
            Fidelity.APPROXIMATE,
            "Drop it: the network's types always hold.",
        ),
        *Group("Builder", LAST).approximate(
            "platform_has_fast_fp16 platform_has_fast_int8 platform_has_tf32",
            "the device's compute capability",
        ),
        *_config.approximate(
            "int8_calibrator get_calibration_profile set_calibration_profile quantization_flags "
            "clear_quantization_flag get_quantization_flag set_quantization_flag",
            _QUANTIZED,
            _QUANTIZE_FIRST,
        ),
        *Group("NetworkDefinitionCreationFlag", LAST).moot(
            "EXPLICIT_BATCH", Fidelity.EXACT, "Drop it: every network is explicit-batch."
        ),
        *_flag.moot("REJECT_EMPTY_ALGORITHMS", Fidelity.APPROXIMATE, DROP_IT),
        *Group("TacticSource", LAST).moot(
            "CUBLAS CUBLAS_LT CUDNN",
            Fidelity.APPROXIMATE,
            "Drop it: its bit now means something else.",
        ),
        *Group("PreviewFeature", LAST).moot(
            "PROFILE_SHARING_0806 MULTIDEVICE_RUNTIME_10_16",
            Fidelity.EXACT,
            "Drop it: it is no longer a preview.",
        ),
        *_parser.approximate("supports_model", "`supports_model_v2` and `get_subgraph_nodes`"),
        *_parser.approximate("parse_with_weight_descriptors", "`parse`"),
        *_module.approximate("SubGraphCollection", "`OnnxParser.get_subgraph_nodes`"),
    ],
    weak_typing=[
        *_module.approximate(
            "CalibrationAlgoType IInt8Calibrator IInt8EntropyCalibrator IInt8EntropyCalibrator2 "
            "IInt8LegacyCalibrator IInt8MinMaxCalibrator QuantizationFlag",
            _QUANTIZED,
            _QUANTIZE_FIRST,
        ),
        *Group("ILayer", LAST).approximate(
            "precision precision_is_set reset_precision set_output_type output_type_is_set "
            "reset_output_type",
            _CASTS,
        ),
        *Group("INormalizationLayer", LAST).approximate("compute_precision", _CASTS),
    ],
    layers=[
        *Group("ITensor", LAST).read_only(
            "dtype", "the type given to `add_input`, or `add_cast` before `mark_output`"
        ),
        *Group("ITensor", LAST).approximate(
            "dynamic_range set_dynamic_range reset_dynamic_range", "", _NO_RANGES
        ),
        *Group("INetworkDefinition", LAST).changed(
            "add_quantize add_dequantize",
            Fidelity.EXACT,
            "The `output_type` argument is now required.",
        ),
    ],
    renames=[
        *_registry.renamed(_FINDS_V3, plugin_creator_list="all_creators"),
        *_engine.renamed(
            device_memory_size="device_memory_size_v2",
            get_device_memory_size_for_profile="get_device_memory_size_for_profile_v2",
        ),
        *Group("Refitter", LAST).impossible(
            "get_dynamic_range get_tensors_with_dynamic_range set_dynamic_range", _NO_RANGES
        ),
        *_flag.renamed(WEIGHTLESS="STRIP_PLAN"),
        *_config.impossible("algorithm_selector", _TIMING_CACHE),
        *_module.impossible(
            "IAlgorithm IAlgorithmContext IAlgorithmIOInfo IAlgorithmSelector IAlgorithmVariant",
            _TIMING_CACHE,
        ),
    ],
)
