"""What a script for TensorRT 10 or later expects, on a TensorRT that has bindings."""
