"""The plugin registry's old look-up, and plugins that TensorRT no longer ships."""
