"""The table from TensorRT's layers to ONNX operators: one class for each layer.

A class lists the layer's settings with their defaults, and `emit` gives its outputs. With implicit
batch the graph is that of one item, and the engine runs it once for each.
"""
