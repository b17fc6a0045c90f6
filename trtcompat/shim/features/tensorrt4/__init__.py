"""The API of TensorRT 3 and 4, and what scripts for 5 to 7 still carry of it."""
