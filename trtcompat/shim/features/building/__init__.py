"""The builder, its config and the ONNX parser of an older TensorRT."""
