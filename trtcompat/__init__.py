"""Run code written for any TensorRT on the one that is installed."""

__version__ = "0.1.0"
