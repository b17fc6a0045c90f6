"""INT8 on every TensorRT: measure a live network's tensors, then put Q/DQ layers into it."""
