"""What TensorRT's calls return, and which of its names give an object's class away."""

from __future__ import annotations

import re

from trtcompat import catalog
from trtcompat.catalog.releases import RELEASES

ENGINE = "ICudaEngine"
CONTEXT = "IExecutionContext"
BUILDER = "Builder"
CONFIG = "IBuilderConfig"
NETWORK = "INetworkDefinition"
LAYER = "ILayer"
TENSOR = "ITensor"
REGISTRY = "IPluginRegistry"
INDEX = "int"
NAME = "str"

MODULES = frozenset(
    {"tensorrt", "tensorrt_bindings", "tensorrt_dispatch", "tensorrt_lean", "tensorrt_rtx"}
)

FIRST_RELEASE = {(arrival.owner, arrival.name): arrival.first for arrival in catalog.ARRIVALS}
NEW_NAMES = frozenset(name for _, name in FIRST_RELEASE)
#: The oldest release whose names the catalog is held to.
FIRST_SURVEYED = min(tuple(map(int, release.split("."))) for release in RELEASES if "." in release)
#: By name alone, but for the everyday words that other classes had before.
ARRIVAL_OF = {
    name: first
    for (_, name), first in sorted(FIRST_RELEASE.items(), key=lambda pair: pair[1], reverse=True)
    if not (name.isalpha() and name.islower()) and not name.endswith("_flag")
}


def _each(names: str, value: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), value)


#: By owner, the class of what a method returns or a property holds.
RESULTS: dict[str, dict[str, str]] = {
    BUILDER: {
        **_each("build_engine build_cuda_engine build_engine_with_config", ENGINE),
        "build_serialized_network": "IHostMemory",
        "create_builder_config": CONFIG,
        "create_network": NETWORK,
        "get_plugin_registry": REGISTRY,
    },
    "Runtime": {"deserialize_cuda_engine": ENGINE, "get_plugin_registry": REGISTRY},
    ENGINE: {
        **_each("create_execution_context create_execution_context_without_device_memory", CONTEXT),
        **_each("get_binding_index num_bindings num_io_tensors num_optimization_profiles", INDEX),
        **_each("get_binding_name get_tensor_name", NAME),
        "get_binding_dimensions": "Dims",
        "get_nb_bindings": INDEX,
        "serialize": "IHostMemory",
    },
    CONTEXT: {**_each("engine get_engine", ENGINE), "active_optimization_profile": INDEX},
    NETWORK: {
        **_each("add_convolution add_convolution_nd", "IConvolutionLayer"),
        **_each("add_deconvolution add_deconvolution_nd", "IDeconvolutionLayer"),
        **_each("add_padding add_padding_nd", "IPaddingLayer"),
        **_each("add_pooling add_pooling_nd", "IPoolingLayer"),
        **_each("add_input get_input get_output", TENSOR),
        "add_fully_connected": "IFullyConnectedLayer",
        "add_matrix_multiply": "IMatrixMultiplyLayer",
        "add_normalization": "INormalizationLayer",
        "add_resize": "IResizeLayer",
        "builder": BUILDER,
        "get_layer": LAYER,
    },
    REGISTRY: {"get_plugin_creator": "IPluginCreator", "plugin_creator_list": "creators"},
    LAYER: _each("get_input get_output", TENSOR),
    TENSOR: {"name": NAME},
}

#: What indexing or iterating over an object gives.
ITEMS = {ENGINE: NAME, NETWORK: LAYER, "creators": "IPluginCreator"}

#: Functions, of TensorRT or of the libraries around it, that return one of its objects.
FACTORIES = {
    "tensorrt.get_plugin_registry": REGISTRY,
    "tensorrt.get_builder_plugin_registry": REGISTRY,
    "tensorrt.infer.create_infer_builder": BUILDER,
    "tensorrt.infer.create_infer_runtime": "Runtime",
    "tensorrt.utils.caffe_to_trt_engine": ENGINE,
    "tensorrt.utils.load_engine": ENGINE,
    "tensorrt.utils.uff_to_trt_engine": ENGINE,
    "trtcompat.precision.build_engine": ENGINE,
    "trtcompat.precision.build_serialized_network": "IHostMemory",
    "polygraphy.backend.trt.engine_from_bytes": ENGINE,
    "polygraphy.backend.trt.engine_from_network": ENGINE,
    "polygraphy.backend.trt.util.get_bindings_per_profile": INDEX,
}

#: Code that asks which TensorRT it has holds one of these.
ASKING = ("__version__", "hasattr", "version(", "get_distribution")

#: Names that `port` may leave without a use in their own file, and then removes.
LENDABLE = ("EXPLICIT_BATCH", "tensorrt", "trt")

#: They take a builder config and call TensorRT's own build.
BUILDING_LIBRARIES = frozenset({"polygraphy", "torch2trt", "torch_tensorrt", "tensorrt_llm"})

#: Members that no other library has, so they show TensorRT even in a file that never imports it.
UNMISTAKABLE = {
    **_each("binding_is_input get_binding_dtype num_io_tensors", ENGINE),
    **_each("execute_async_v2 execute_async_v3 set_binding_shape", CONTEXT),
    **_each("build_cuda_engine build_serialized_network create_builder_config", BUILDER),
    **_each("add_convolution_nd add_deconvolution_nd add_plugin_v2 add_pooling_nd", NETWORK),
    "deserialize_cuda_engine": "Runtime",
}

#: Members that show as much, but only on something that is named like an engine.
LIKELY = frozenset({"get_binding_index", "get_binding_name", "get_profile_shape", "num_bindings"})

#: Engines and contexts both have this one.
SHARED_GETTER = "get_binding_shape"

#: The names that show TensorRT wherever they stand.
SIGNS = frozenset({*UNMISTAKABLE, SHARED_GETTER, ENGINE, CONTEXT})

#: Members that show an object's class once the file is known to use TensorRT.
TELLING = {
    **UNMISTAKABLE,
    **_each(
        "create_execution_context create_execution_context_without_device_memory "
        "device_memory_size get_binding_bytes_per_component get_binding_components_per_element "
        "get_binding_data_type get_binding_dimensions get_binding_format get_binding_format_desc "
        "get_binding_index get_binding_name get_binding_vectorized_dim get_nb_bindings "
        "get_profile_shape get_profile_shape_input get_tensor_mode is_execution_binding "
        "is_shape_binding num_bindings",
        ENGINE,
    ),
    **_each(
        "active_optimization_profile all_binding_shapes_specified all_shape_inputs_specified "
        "execute_v2 set_optimization_profile_async set_tensor_address",
        CONTEXT,
    ),
    **_each(
        "create_optimization_profile platform_has_fast_fp16 platform_has_fast_int8 "
        "platform_has_tf32",
        BUILDER,
    ),
    **_each(
        "add_optimization_profile get_calibration_profile get_flag get_memory_pool_limit "
        "get_tactic_sources set_calibration_profile set_flag set_memory_pool_limit "
        "set_quantization_flag set_tactic_sources",
        CONFIG,
    ),
    **_each(
        "add_activation add_concatenation add_convolution add_deconvolution add_elementwise "
        "add_fully_connected add_matrix_multiply add_pooling add_resize add_rnn_v2 add_shuffle "
        "has_explicit_precision mark_output",
        NETWORK,
    ),
    **_each("output_type_is_set precision_is_set reset_precision set_output_type", LAYER),
    **_each("get_plugin_creator plugin_creator_list", REGISTRY),
    "set_dynamic_range": TENSOR,
}

#: A variable's name is weak evidence, and never enough by itself to rewrite its code.
_CUSTOMARY_NAMES = {
    ENGINE: re.compile(r"(^|_)engines?$"),
    CONTEXT: re.compile(r"(^|_)(contexts?|ctx)$"),
    BUILDER: re.compile(r"(^|_)builder$"),
    CONFIG: re.compile(r"^_*((builder|trt)_)?config$"),
    NETWORK: re.compile(r"(^|_)(network|net)$"),
    LAYER: re.compile(r"(^|_)layer$"),
    TENSOR: re.compile(r"^trt_(tensor|input|output)$|^(tensor|input|output)_trt$"),
}

#: Members that settle the matter together with such a name.
TELLING_WITH_NAME = {
    ENGINE: {SHARED_GETTER, "has_implicit_batch_dimension", "get_location"},
    CONTEXT: {SHARED_GETTER, "execute_async", "set_shape_input"},
    BUILDER: {"create_network", "fp16_mode", "int8_mode", "strict_type_constraints"},
    CONFIG: {"int8_calibrator"},
    NETWORK: {"add_padding", "add_plugin_ext", "add_shape", "add_input", "get_layer", "num_layers"},
    LAYER: {"get_output", "get_output_type", "num_outputs"},
    TENSOR: {"dtype", "dynamic_range"},
}
NEED_A_NAME = frozenset().union(*TELLING_WITH_NAME.values())


def class_suggested_by(variable: str) -> str | None:
    lowered = variable.lower()
    return next((owner for owner, name in _CUSTOMARY_NAMES.items() if name.search(lowered)), None)


def result_of(owner: str, member: str) -> str | None:
    if owner.endswith("Layer"):
        owner = LAYER
    default = LAYER if owner == NETWORK and member.startswith("add_") else None
    return RESULTS.get(owner, {}).get(member, default)
