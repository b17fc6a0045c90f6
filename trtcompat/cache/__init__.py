"""What is kept on disk between processes: built plans, and TensorRT-RTX's compiled kernels."""
