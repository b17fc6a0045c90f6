"""Simulated TensorRT.

Plain classes, named as TensorRT's are, hold the behaviour of all versions. For each simulation
`binding` wraps them in fresh classes that have exactly one version's names, as pybind11 wraps
C++. So a patch to a class neither outlives the simulation nor reaches the simulator's own calls.
"""
