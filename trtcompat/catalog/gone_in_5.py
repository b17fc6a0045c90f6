"""The API of TensorRT 3 and 4, which the rewritten bindings of 5.0 replaced."""

from __future__ import annotations

from trtcompat.catalog.advice import CONVERT_TO_ONNX
from trtcompat.catalog.model import MODULE, Group, by_feature

LAST = (4, 0)

_module = Group(MODULE, LAST)
_infer = Group("infer", LAST)
_utils = Group("utils", LAST)
_parsers = Group("parsers", LAST)
_builder = Group("Builder", LAST)
_engine = Group("ICudaEngine", LAST)
_context = Group("IExecutionContext", LAST)

_DESTROYABLE = "Builder ICudaEngine IExecutionContext IHostMemory INetworkDefinition Runtime"

CHANGES = by_feature(
    tensorrt4=[
        *_module.approximate("infer", "the classes at the top of `tensorrt`"),
        *_module.approximate("utils", "`Runtime`, `Builder` and plain file I/O"),
        *_module.approximate("parsers", "`trt.OnnxParser`"),
        *Group(MODULE, (6, 0)).approximate("legacy", "the classes at the top of `tensorrt`"),
        *_infer.exact("ConsoleLogger Logger", "`trt.Logger`"),
        *_infer.exact("LogSeverity", "`trt.Logger.Severity`"),
        *_infer.exact("Profiler", "`trt.IProfiler`"),
        *_infer.exact("DataType DataType_kFLOAT DataType_kHALF DataType_kINT8", "`trt.DataType`"),
        *_infer.exact("create_infer_builder", "`trt.Builder`"),
        *_infer.exact("create_infer_runtime", "`trt.Runtime`"),
        *_utils.exact(
            "load_engine", "`Runtime.deserialize_cuda_engine`", "Old plans have to be rebuilt."
        ),
        *_utils.exact("write_engine_to_file", "`open(path, 'wb').write(plan)`"),
        *_utils.impossible(
            "caffe_to_trt_engine uff_to_trt_engine uff_file_to_trt_engine", CONVERT_TO_ONNX
        ),
        *_parsers.approximate("onnxparser", "`trt.OnnxParser`"),
        *_parsers.impossible("caffeparser uffparser", CONVERT_TO_ONNX),
        *_builder.exact("set_max_batch_size", "a batch axis in the network's inputs"),
        *_builder.exact("set_max_workspace_size", "`config.set_memory_pool_limit`"),
        *_builder.approximate(
            "set_half2_mode set_fp16_mode", "`BuilderFlag.FP16`, or on 11 an FP16 model"
        ),
        *_builder.approximate(
            "set_int8_mode set_int8_calibrator", "`BuilderFlag.INT8`, or on 11 a quantized model"
        ),
        *_engine.exact("get_nb_bindings", "`num_io_tensors`"),
        *_engine.exact("get_binding_data_type", "`get_tensor_dtype`"),
        *_engine.approximate(
            "get_binding_dimensions", "`get_tensor_shape`", "The shape now includes the batch axis."
        ),
        *_context.exact("enqueue", "`set_tensor_address` and `execute_async_v3`"),
        *_context.exact("get_engine", "the `engine` property"),
        *_context.exact("set_profiler", "the `profiler` property"),
        *Group("Dims", LAST).approximate("to_DimsCHW", "indexing", "Mind the batch axis."),
        *(
            change
            for owner in _DESTROYABLE.split()
            for change in Group(owner, LAST).exact(
                "destroy", "", "Drop the call: the object is freed with its last reference."
            )
        ),
    ],
    renames=[
        *_module.impossible("lite", "Use `trtcompat.build` and `trtcompat.load`."),
    ],
)
