"""Networks built or edited by hand, whose layers and tensors mean what they used to."""
