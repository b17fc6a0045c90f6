"""A simulated CUDA machine, and cuda-python's two APIs over it."""
