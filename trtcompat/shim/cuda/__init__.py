"""The libraries that old scripts move memory with, whichever of them is installed."""
