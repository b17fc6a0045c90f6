"""Names that arrived in later releases: using one shows how new a script has to be.

The module's own names and the members of its main classes are listed, each under the first
surveyed release that has it. A name under 10.16 came at some time after 10.0.
"""

from __future__ import annotations

from trtcompat.catalog.model import MODULE, Arrival, Version

_NAMES: dict[Version, dict[str, str]] = {
    (8, 0): {"Builder": "build_serialized_network"},
    (8, 4): {
        MODULE: "MemoryPoolType",
        "IBuilderConfig": "get_memory_pool_limit set_memory_pool_limit",
    },
    (8, 5): {
        MODULE: (
            "BoundingBoxFormat IGridSampleLayer INMSLayer INonZeroLayer IOneHotLayer "
            "IOutputAllocator InterpolationMode PreviewFeature SampleMode TensorIOMode uint8"
        ),
        "BuilderFlag": "ENABLE_TACTIC_HEURISTIC",
        "DataType": "UINT8",
        "IBuilderConfig": "get_preview_feature set_preview_feature",
        "ICudaEngine": (
            "get_tensor_bytes_per_component get_tensor_components_per_element get_tensor_dtype "
            "get_tensor_format get_tensor_format_desc get_tensor_location get_tensor_mode "
            "get_tensor_name get_tensor_profile_shape get_tensor_shape get_tensor_vectorized_dim "
            "is_shape_inference_io num_io_tensors"
        ),
        "IExecutionContext": (
            "execute_async_v3 get_input_consumed_event get_max_output_size get_output_allocator "
            "get_tensor_address get_tensor_shape get_tensor_strides infer_shapes nvtx_verbosity "
            "persistent_cache_limit set_input_consumed_event set_input_shape set_output_allocator "
            "set_tensor_address temporary_allocator"
        ),
        "INetworkDefinition": "add_grid_sample add_nms add_non_zero add_one_hot",
    },
    (8, 6): {
        MODULE: (
            "HardwareCompatibilityLevel ICastLayer INormalizationLayer IReverseSequenceLayer "
            "OnnxParserFlag TempfileControlFlag fp8"
        ),
        "Builder": "get_plugin_registry",
        "BuilderFlag": "EXCLUDE_LEAN_RUNTIME FP8 VERSION_COMPATIBLE",
        "DataType": "FP8",
        "IBuilderConfig": (
            "builder_optimization_level hardware_compatibility_level max_aux_streams "
            "plugins_to_serialize"
        ),
        "ICudaEngine": "hardware_compatibility_level num_aux_streams",
        "IExecutionContext": "set_aux_streams",
        "INetworkDefinition": "add_cast add_normalization add_reverse_sequence builder",
        "IPluginRegistry": "deregister_library load_library parent_search_enabled",
        "OnnxParser": "clear_flag flags get_flag get_used_vc_plugin_libraries set_flag",
        "Runtime": (
            "engine_host_code_allowed get_plugin_registry load_runtime tempfile_control_flags "
            "temporary_directory"
        ),
    },
    (10, 0): {
        MODULE: (
            "APILanguage DimensionOperation DimsExprs DynamicPluginTensorDesc "
            "ExecutionContextAllocationStrategy IDebugListener IDimensionExpr IExprBuilder "
            "IGpuAsyncAllocator IPluginCapability IPluginCreatorInterface IPluginCreatorV3One "
            "IPluginResource IPluginResourceContext IPluginV2DynamicExt IPluginV2DynamicExtBase "
            "IPluginV3 IPluginV3Layer IPluginV3OneBuild IPluginV3OneCore IPluginV3OneRuntime "
            "IProgressMonitor ISerializationConfig IStreamReader IVersionedInterface "
            "InterfaceInfo OnnxParserRefitter PluginCapabilityType PluginCreatorVersion "
            "PluginTensorDesc SerializationFlag TensorRTPhase bfloat16 int4 int64"
        ),
        "BuilderFlag": (
            "BF16 DISABLE_COMPILATION_CACHE ERROR_ON_TIMING_CACHE_MISS REFIT_IDENTICAL STRIP_PLAN "
            "WEIGHTLESS WEIGHT_STREAMING"
        ),
        "DataType": "BF16 INT4 INT64",
        "IBuilderConfig": "progress_monitor",
        "ICudaEngine": (
            "create_serialization_config get_device_memory_size_for_profile "
            "get_tensor_profile_values is_debug_tensor minimum_weight_streaming_budget "
            "serialize_with_config streamable_weights_size weight_streaming_budget"
        ),
        "IExecutionContext": (
            "get_debug_listener get_debug_state set_all_tensors_debug_state set_debug_listener "
            "set_tensor_debug_state update_device_memory_size_for_shapes"
        ),
        "INetworkDefinition": (
            "add_plugin_v3 flags get_flag is_debug_tensor mark_debug unmark_debug"
        ),
        "IPluginRegistry": (
            "acquire_plugin_resource all_creators get_creator release_plugin_resource"
        ),
        "NetworkDefinitionCreationFlag": "STRONGLY_TYPED",
        "OnnxParser": "get_layer_output_tensor",
    },
    (10, 16): {
        MODULE: (
            "AttentionNormalizationOp CollectiveOperation CumulativeOperation EngineStat "
            "IAttention IAttentionBoundaryLayer IAttentionInputLayer IAttentionOutputLayer "
            "ICumulativeLayer IDistCollectiveLayer IDynamicQuantizeLayer IKVCacheUpdateLayer "
            "IMoELayer IPluginCreatorV3Quick IPluginV3OneBuildV2 IPluginV3QuickAOTBuild "
            "IPluginV3QuickBuild IPluginV3QuickCore IPluginV3QuickRuntime IRotaryEmbeddingLayer "
            "IRuntimeConfig ISqueezeLayer IStreamReaderV2 IStreamWriter ISymExpr ISymExprs "
            "IUnsqueezeLayer KVCacheMode KernelLaunchParams MoEActType PluginArgDataType "
            "PluginArgType QuickPluginCreationRequest RuntimePlatform SeekPosition "
            "TilingOptimizationLevel TimingCacheKey TimingCacheValue e8m0 fp4"
        ),
        "Builder": "build_engine_with_config build_serialized_network_to_stream",
        "BuilderFlag": (
            "DISTRIBUTIVE_INDEPENDENCE EDITABLE_TIMING_CACHE FP4 INT4 MONITOR_MEMORY "
            "REFIT_INDIVIDUAL STRICT_NANS"
        ),
        "DataType": "E8M0 FP4",
        "IBuilderConfig": (
            "l2_limit_for_tiling max_num_tactics remote_auto_tuning_config runtime_platform "
            "tiling_optimization_level"
        ),
        "ICudaEngine": (
            "create_runtime_config device_memory_size_v2 get_aliased_input_tensor "
            "get_device_memory_size_for_profile_v2 get_engine_stat "
            "get_weight_streaming_automatic_budget weight_streaming_budget_v2 "
            "weight_streaming_scratch_memory_size"
        ),
        "IExecutionContext": (
            "get_runtime_config set_communicator set_device_memory unfused_tensors_debug_state"
        ),
        "INetworkDefinition": (
            "add_attention add_cumulative add_dist_collective add_dynamic_quantize "
            "add_dynamic_quantize_v2 add_kv_cache_update add_moe add_normalization_v2 "
            "add_rotary_embedding add_squeeze add_unsqueeze are_weights_marked_refittable "
            "mark_unfused_tensors_as_debug_tensors mark_weights_refittable "
            "unmark_unfused_tensors_as_debug_tensors unmark_weights_refittable"
        ),
        "IPluginRegistry": "all_creators_recursive",
        "NetworkDefinitionCreationFlag": "PREFER_AOT_PYTHON_PLUGINS PREFER_JIT_PYTHON_PLUGINS",
        "OnnxParser": (
            "get_subgraph_nodes is_subgraph_supported load_initializer load_model_proto "
            "num_subgraphs parse_model_proto set_builder_config supports_model_v2"
        ),
    },
    (11, 4): {
        MODULE: "AttentionIOForm CausalMaskKind DLAWorkspaceAllocationStrategy",
        "IBuilderConfig": "all_build_routes build_route",
        "INetworkDefinition": "add_attention_v2",
        "Runtime": "dla_workspace_allocation_strategy",
    },
}

ARRIVALS = tuple(
    Arrival(owner, name, first)
    for first, owners in _NAMES.items()
    for owner, names in owners.items()
    for name in names.split()
)
