"""From ONNX to a plan, and the graph passes that make a build mean the same on every TensorRT."""

from trtcompat.builder.plan import build_plan

__all__ = ["build_plan"]
