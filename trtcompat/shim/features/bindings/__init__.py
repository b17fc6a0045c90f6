"""TensorRT 8's numbered bindings, over the named tensors of 10 and later."""
