"""Finding TensorRT, and one adapter for each of its two execution APIs."""
