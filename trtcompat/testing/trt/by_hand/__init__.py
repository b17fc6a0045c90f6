"""The table from TensorRT's layers to ONNX operators: `adding` has a row for each layer.

A layer's class lists its settings with their defaults, and `emit` gives its outputs. With implicit
batch the graph is that of one item, and the engine runs it once for each.
"""
