"""What NumPy 1.24 and 2.0 removed, of the names that old TensorRT scripts use."""

#: They were the built-in types of the same names.
BUILTINS = frozenset({"bool", "complex", "float", "int", "object", "str"})
RENAMED = {
    "Inf": "inf",
    "NaN": "nan",
    "bool8": "bool_",
    "float_": "float64",
    "int0": "intp",
    "product": "prod",
}
