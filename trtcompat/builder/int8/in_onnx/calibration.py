"""Measuring the range of every tensor, by running the model in onnxruntime on the CPU."""

from __future__ import annotations

import collections
from typing import TYPE_CHECKING, Any, Iterable, Iterator, Mapping, NamedTuple

import numpy as np

from trtcompat.builder.int8.histogram import Histogram
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.onnx_graph import fed_inputs
from trtcompat.dtypes import Array, DType
from trtcompat.errors import BuildError, InputError
from trtcompat.extras import require_onnxruntime

if TYPE_CHECKING:
    import onnx

METHODS = ("entropy", "minmax")
INT8_MAX = 127

Batches = Iterable[Any]
"""Each batch maps input names to arrays; for a model with one input it may be the array."""

_PURPOSE = "INT8 calibration"
_CURE = "Calibrate elsewhere and give the calibration cache, or export the model with Q/DQ nodes."


class _Input(NamedTuple):
    dtype: DType
    fixed_batch: int
    """The size of the first axis, or 0 if it is dynamic."""


def calibrate(model: OnnxModel, batches: Batches, method: str = "entropy") -> dict[str, float]:
    """The scale of each FP32 tensor. Every batch is used up before the next is asked for."""
    if method not in METHODS:
        raise InputError(f"Unknown calibration method {method!r}. Choose {' or '.join(METHODS)}.")
    proto = model.decode(_PURPOSE)
    inputs = {value.name: _describe(value) for value in fed_inputs(proto.graph)}
    session = _open_session(model, proto)
    histograms: dict[str, Histogram] = collections.defaultdict(Histogram)
    for label, feeds in _feeds(batches, inputs):
        for name, values in {**feeds, **_run(session, feeds, label)}.items():
            if isinstance(values, np.ndarray) and values.dtype == np.float32:
                histograms[name].add(values)
    threshold = Histogram.entropy_threshold if method == "entropy" else lambda h: h.largest
    # Rounded as a cache holds them, so that building from the cache gives the same engine.
    return {name: float(np.float32(threshold(h) / INT8_MAX)) for name, h in histograms.items()}


def _describe(value: onnx.ValueInfoProto) -> _Input:
    from onnx import helper

    tensor = value.type.tensor_type
    first_axis = tensor.shape.dim[0].dim_value if tensor.shape.dim else 0
    return _Input(helper.tensor_dtype_to_np_dtype(tensor.elem_type), max(first_axis, 0))


def _open_session(model: OnnxModel, proto: onnx.ModelProto) -> Any:
    """A session that returns every tensor of the main graph."""
    onnxruntime = require_onnxruntime(_PURPOSE)
    from onnx.external_data_helper import load_external_data_for_model

    _drop_plugins(proto)
    declared = {value.name for value in proto.graph.output}
    for node in proto.graph.node:
        for name in node.output:
            if name and name not in declared and node.op_type != "Constant":
                proto.graph.output.add().name = name
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4  # its errors come back as exceptions too
    try:
        load_external_data_for_model(proto, model.folder)
        data = proto.SerializeToString()
        return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors have no base of their own
        raise BuildError(
            f"Calibration runs {model} in onnxruntime, which cannot load it (the limit on its "
            f"size is 2 GiB). {_CURE}\nonnxruntime said: {error}"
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
    for value in list(proto.graph.output):
        if value.name in lost:
            proto.graph.output.remove(value)


def _run(session: Any, feeds: dict[str, Array], label: str) -> dict[str, Any]:
    try:
        results = session.run(None, feeds)
    except Exception as error:
        shapes = {name: array.shape for name, array in feeds.items()}
        raise InputError(
            f"{label}, with shapes {shapes}, does not suit the model. Each batch must be a whole "
            f"input, batch axis included.\nonnxruntime said: {error}"
        ) from error
    return {output.name: result for output, result in zip(session.get_outputs(), results)}


def _feeds(batches: Batches, inputs: dict[str, _Input]) -> Iterator[tuple[str, dict[str, Array]]]:
    if isinstance(batches, (Mapping, str, bytes)) or not isinstance(batches, Iterable):
        raise InputError(
            f"calibration must be an iterable of batches, such as [{{'x': array}}, ...], not a "
            f"{type(batches).__name__}."
        )
    label = None
    for index, batch in enumerate(batches):
        label = f"Calibration batch {index}"
        named = batch if isinstance(batch, Mapping) else dict(zip(inputs, [batch]))
        if set(named) != set(inputs):
            raise InputError(
                f"{label} has {list(named)}, but must be a dict with the model's inputs, "
                f"{list(inputs)}."
            )
        arrays = {
            name: _converted(named[name], spec.dtype, f"{label}, input {name!r},")
            for name, spec in inputs.items()
        }
        for feeds in _split_to_fixed_batch(arrays, inputs):
            yield label, feeds
    if label is None:
        raise InputError("There are no calibration batches. Give at least one typical input.")


def _converted(value: Any, dtype: DType, label: str) -> Array:
    try:
        array: Array = np.asarray(value).astype(dtype, casting="same_kind", copy=False)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{label} must be a host array of {dtype}: {error}") from error
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise InputError(f"{label} holds NaN. Check how the batches are preprocessed.")
    return array


def _split_to_fixed_batch(
    arrays: dict[str, Array], inputs: dict[str, _Input]
) -> list[dict[str, Array]]:
    """A model with a fixed batch size takes a whole multiple of it in several runs."""
    multiples = {
        len(arrays[name]) / spec.fixed_batch if spec.fixed_batch and arrays[name].ndim else 1.0
        for name, spec in inputs.items()
    }
    runs = max(multiples, default=1.0)
    if len(multiples) != 1 or runs <= 1 or not runs.is_integer():
        return [arrays]
    parts = zip(*(np.split(array, int(runs)) for array in arrays.values()))
    return [dict(zip(arrays, part)) for part in parts]
