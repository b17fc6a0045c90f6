"""What the shim patches."""
