"""What TensorRT 8 and 9 had and 10 removed or changed."""

from __future__ import annotations

from trtcompat.catalog.advice import CONVERT_TO_ONNX, DROP_IT, REWRITE_RNN
from trtcompat.catalog.model import MODULE, Fidelity, Group, by_feature

LAST = (9, 3)

_module = Group(MODULE, LAST)
_engine = Group("ICudaEngine", LAST)
_context = Group("IExecutionContext", LAST)
_builder = Group("Builder", LAST)
_config = Group("IBuilderConfig", LAST)
_network = Group("INetworkDefinition", LAST)
_flag = Group("BuilderFlag", LAST)

_BY_NAME = "It takes a tensor name, not an index."
_ONE_PER_TENSOR = "Tensors are no longer repeated for each optimization profile."

#: Methods that took a binding index, with the method that takes the tensor's name instead.
BY_NAME = {
    "ICudaEngine": {
        "get_binding_shape": "get_tensor_shape",
        "get_binding_dtype": "get_tensor_dtype",
        "get_binding_format": "get_tensor_format",
        "get_binding_format_desc": "get_tensor_format_desc",
        "get_binding_bytes_per_component": "get_tensor_bytes_per_component",
        "get_binding_components_per_element": "get_tensor_components_per_element",
        "get_binding_vectorized_dim": "get_tensor_vectorized_dim",
        "get_location": "get_tensor_location",
        "is_shape_binding": "is_shape_inference_io",
    },
    "IExecutionContext": {
        "get_binding_shape": "get_tensor_shape",
        "get_strides": "get_tensor_strides",
        "set_binding_shape": "set_input_shape",
    },
}

CHANGES = by_feature(
    bindings=[
        *(
            change
            for owner, methods in BY_NAME.items()
            for old, new in methods.items()
            if old != "is_shape_binding"
            for change in Group(owner, LAST).exact(old, f"`{new}`", _BY_NAME)
        ),
        *_engine.exact("num_bindings __len__", "`num_io_tensors`", _ONE_PER_TENSOR),
        *_engine.exact("get_binding_name", "`get_tensor_name`", _ONE_PER_TENSOR),
        *_engine.exact("get_binding_index", "the tensor's name, or its position in `list(engine)`"),
        *_engine.exact("binding_is_input", "`get_tensor_mode(name) == trt.TensorIOMode.INPUT`"),
        *_engine.exact(
            "get_profile_shape", "`get_tensor_profile_shape(name, profile)`", "The arguments swap."
        ),
        *_engine.approximate(
            "get_profile_shape_input",
            "`get_tensor_profile_values(profile, name)`",
            "Pass both by position: its keywords are the wrong way round.",
        ),
        *_engine.approximate("is_shape_binding", "`is_shape_inference_io`", _BY_NAME),
        *_engine.approximate(
            "is_execution_binding", "`get_tensor_location(name) == trt.TensorLocation.DEVICE`"
        ),
        *_engine.exact("max_batch_size", "the constant 1", "The batch is an axis of each tensor."),
        *_engine.changed(
            "__getitem__",
            Fidelity.EXACT,
            "`engine[i]` still gives a name, but `engine[name]` is gone.",
        ),
        *_context.exact(
            "execute_async_v2 execute_async",
            "`set_tensor_address` for each tensor, then `execute_async_v3`",
        ),
        *_context.exact("execute", "`execute_v2`", "The batch is an axis of each tensor."),
        *_context.changed(
            "execute_v2",
            Fidelity.EXACT,
            "With profile 0 it takes one address a tensor. With another, TensorRT-RTX 1.4 still "
            "reads that profile's run of slots, so use `set_tensor_address` and "
            "`execute_async_v3`.",
        ),
        *_context.approximate(
            "set_shape_input",
            "`set_tensor_address` with a host array",
            "The array must have the tensor's dtype and outlive the execution.",
        ),
        *_context.approximate(
            "get_shape", "the host array at the tensor's address", "Call `infer_shapes` first."
        ),
        *_context.read_only(
            "active_optimization_profile",
            "`set_optimization_profile_async`",
            "Synchronize its stream before executing on another.",
        ),
    ],
    callbacks=[
        *Group("IOutputAllocator", LAST).approximate("tensorrt_version", "`trt.__version__`"),
        *Group("IPluginCreator", LAST).approximate("tensorrt_version", "`trt.__version__`"),
    ],
    loading=[
        *Group("Refitter", LAST).exact(
            "__enter__ __exit__", "a plain assignment instead of `with`"
        ),
    ],
    building=[
        *_builder.exact(
            "build_engine",
            "`build_serialized_network`, then `Runtime.deserialize_cuda_engine`",
            "A failed build gives None, which cannot be deserialized.",
        ),
        *_builder.exact(
            "max_batch_size",
            "a batch axis with an optimization profile",
            "It never had an effect on explicit-batch networks.",
        ),
        *_builder.changed(
            "create_network",
            Fidelity.APPROXIMATE,
            "Without flags it made an implicit-batch network; now every network is explicit-batch.",
        ),
        *_config.exact(
            "max_workspace_size", "`set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, size)`"
        ),
        *_config.approximate("min_timing_iterations", "`avg_timing_iterations`"),
        *_config.changed(
            "flags", Fidelity.EXACT, "The bits moved: make masks from `BuilderFlag` members."
        ),
        *_flag.approximate(
            "STRICT_TYPES",
            "`PREFER_PRECISION_CONSTRAINTS`",
            "It also asked for `DIRECT_IO` where possible. On 11 the network's types always hold.",
        ),
        *_flag.moot(
            "ENABLE_TACTIC_HEURISTIC",
            Fidelity.APPROXIMATE,
            "",
            "`config.builder_optimization_level = 2`",
        ),
        *Group("NetworkDefinitionCreationFlag", LAST).moot(
            "EXPLICIT_PRECISION", Fidelity.EXACT, "Drop it: its bit now means something else."
        ),
        *Group("PreviewFeature", LAST).moot(
            "DISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805 FASTER_DYNAMIC_SHAPES_0805",
            Fidelity.APPROXIMATE,
            DROP_IT,
        ),
    ],
    layers=[
        *_network.approximate(
            "add_fully_connected",
            "`add_matrix_multiply` and `add_elementwise` between two shuffles",
            "The values are the same, but there are several layers instead of one.",
        ),
        *_network.constant("has_explicit_precision", Fidelity.APPROXIMATE, "False"),
        *_network.changed(
            "add_shape",
            Fidelity.APPROXIMATE,
            "Its output is int64, not int32: cast it with `add_cast`.",
        ),
        *Group("IConvolutionLayer", LAST).renamed(
            dilation="dilation_nd",
            kernel_size="kernel_size_nd",
            padding="padding_nd",
            stride="stride_nd",
        ),
        *Group("IDeconvolutionLayer", LAST).renamed(
            kernel_size="kernel_size_nd", padding="padding_nd", stride="stride_nd"
        ),
        *Group("IPoolingLayer", LAST).renamed(
            padding="padding_nd", stride="stride_nd", window_size="window_size_nd"
        ),
        *Group("IPaddingLayer", LAST).renamed(
            post_padding="post_padding_nd", pre_padding="pre_padding_nd"
        ),
        *_network.approximate("add_rnn_v2", "", REWRITE_RNN),
        *_module.approximate(
            "IRNNv2Layer RNNDirection RNNGateType RNNInputMode RNNOperation", "", REWRITE_RNN
        ),
        *_module.approximate("IFullyConnectedLayer", "`IMatrixMultiplyLayer`"),
        *Group("LayerType", LAST).approximate(
            "FULLY_CONNECTED RNN_V2", "", "Drop the comparison: no layer has this type any more."
        ),
    ],
    renames=[
        *Group("IGpuAllocator", LAST).renamed(free="deallocate"),
        *_network.renamed(
            add_convolution="add_convolution_nd",
            add_deconvolution="add_deconvolution_nd",
            add_padding="add_padding_nd",
            add_pooling="add_pooling_nd",
        ),
        *Group("IAlgorithmIOInfo", LAST).impossible("tensor_format", "Read `strides` instead."),
        *Group("IPluginV3OneBuild", (10, 0)).renamed(get_output_datatypes="get_output_data_types"),
        *_module.renamed(ResizeMode="InterpolationMode", SliceMode="SampleMode"),
        *Group(MODULE, (8, 6)).impossible(
            "CaffeParser FieldCollection FieldMap FieldType IBlobNameToTensor "
            "ICaffePluginFactoryV2 UffInputOrder UffParser shutdown_protobuf_library",
            CONVERT_TO_ONNX,
        ),
        *Group("EngineCapability", LAST).renamed(
            DEFAULT="STANDARD", SAFE_DLA="DLA_STANDALONE", SAFE_GPU="SAFETY"
        ),
        *Group("ProfilingVerbosity", LAST).renamed(DEFAULT="LAYER_NAMES_ONLY", VERBOSE="DETAILED"),
        *Group("SampleMode", LAST).renamed(DEFAULT="STRICT_BOUNDS"),
        *Group("PaddingMode", LAST).renamed(
            "The size of the output can differ.",
            "values",
            CAFFE_ROUND_DOWN="EXPLICIT_ROUND_DOWN",
            CAFFE_ROUND_UP="EXPLICIT_ROUND_UP",
        ),
    ],
    none=[
        *Group("IOutputAllocator", LAST).changed(
            "notify_shape reallocate_output",
            Fidelity.EXACT,
            "The base class no longer defines it, but an override is still called.",
        ),
    ],
)
