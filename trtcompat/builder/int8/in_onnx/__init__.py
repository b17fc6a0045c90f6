"""The rewriting of ONNX models, until its last callers have moved."""
