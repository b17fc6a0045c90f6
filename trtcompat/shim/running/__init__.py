"""The run-time side of the shim: engines, execution contexts, the runtime and the module."""
