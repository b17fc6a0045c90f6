"""Precision flags, INT8 calibration and mixed types, on a strongly typed TensorRT."""
