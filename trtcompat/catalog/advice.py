"""Advice that several releases have reason to give."""

CONVERT_TO_ONNX = "Convert the model to ONNX and read it with `OnnxParser`."
REWRITE_PLUGIN = (
    "Build it from standard layers, or rewrite it as an `IPluginV3`, which TensorRT-RTX cannot add."
)
REWRITE_RNN = "Build the recurrence with `add_loop`, or export it to ONNX."
DROP_IT = "Drop it."
