"""Advice that several releases have reason to give."""

CONVERT_TO_ONNX = "Convert the model to ONNX and read it with `OnnxParser`."
REWRITE_PLUGIN = "Rewrite the plugin as an `IPluginV3` and register its creator."
REWRITE_RNN = "Build the recurrence with `add_loop`, or export it to ONNX."
DROP_IT = "Drop it."
