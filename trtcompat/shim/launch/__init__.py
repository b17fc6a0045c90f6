"""Starting a program as `python` would, under the shim."""
