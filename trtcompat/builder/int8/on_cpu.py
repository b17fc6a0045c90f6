"""Reading an ONNX model's tensors with onnxruntime, where there is no GPU to run TensorRT on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping

from trtcompat.builder.model import OnnxModel
from trtcompat.builder.onnx_graph import defined_names, fed_inputs
from trtcompat.dtypes import Array, is_floating
from trtcompat.errors import BuildError, InputError
from trtcompat.extras import require_onnxruntime

if TYPE_CHECKING:
    import onnx

_PURPOSE = "INT8 calibration without a GPU"
# onnxruntime refuses a model that is newer than itself, also if it uses nothing new.
_NEWEST_IR_VERSION = 8
_FIRST_TO_FIND_EXTERNAL_DATA = (1, 21)


class CpuProbe:
    """`names` holds, for each tensor of the parsed network, the names that it may have in ONNX."""

    def __init__(self, model: OnnxModel, names: Mapping[Any, list[str]]) -> None:
        proto = model.decode(_PURPOSE)
        _drop_plugins(proto)
        defined = defined_names(proto.graph)
        known = {tensor: [n for n in options if n in defined] for tensor, options in names.items()}
        self._names = {tensor: options[0] for tensor, options in known.items() if options}
        self._outputs = list(dict.fromkeys(self._names.values()))
        self._inputs = [value.name for value in fed_inputs(proto.graph)]
        proto.graph.ClearField("output")
        for name in self._outputs:
            proto.graph.output.add().name = name
        proto.ir_version = min(proto.ir_version, _NEWEST_IR_VERSION)
        self._session = _open_session(model, proto)

    def run(self, feeds: Mapping[str, Array]) -> dict[Any, Array]:
        # TensorRT's parser narrows doubles.
        wide = {v.name for v in self._session.get_inputs() if v.type == "tensor(double)"}
        arrays = {n: feeds[n].astype(float) if n in wide else feeds[n] for n in self._inputs}
        try:
            results = dict(zip(self._outputs, self._session.run(None, arrays)))
        except Exception as error:  # onnxruntime's errors have no base of their own
            shapes = {name: array.shape for name, array in feeds.items()}
            raise InputError(
                f"A calibration batch, with shapes {shapes}, does not suit the model."
                f"\nonnxruntime said: {error}"
            ) from error
        arrays = {tensor: results[name] for tensor, name in self._names.items()}
        return {tensor: array for tensor, array in arrays.items() if is_floating(array.dtype)}


def _open_session(model: OnnxModel, proto: onnx.ModelProto) -> Any:
    onnxruntime = require_onnxruntime(_PURPOSE)
    from onnx.external_data_helper import load_external_data_for_model

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4  # its errors come back as exceptions too
    folder_setting = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(folder_setting, model.folder)
    try:
        if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < _FIRST_TO_FIND_EXTERNAL_DATA:
            load_external_data_for_model(proto, model.folder)
        data = proto.SerializeToString()
        return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise BuildError(
            f"Without a GPU, calibration runs {model} in onnxruntime, which cannot load it. Build "
            f"on a GPU, or give a calibration cache from there.\nonnxruntime said: {error}"
        ) from error


def _drop_plugins(proto: onnx.ModelProto) -> None:
    """Remove what only TensorRT can run, such as a detector's NMS, and all that depends on it."""
    from onnx import defs

    functions = {function.name for function in proto.functions}
    lost: set[str] = set()
    for node in list(proto.graph.node):
        known = defs.has(node.op_type) or node.op_type in functions
        if not known or lost.intersection(node.input):
            lost.update(filter(None, node.output))
            proto.graph.node.remove(node)
