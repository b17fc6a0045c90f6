"""Edits that put an equal network in the place of one that TensorRT would get wrong.

A program that builds by hand needs them only if it spells one of the names below.
"""

RTX_SIGNS = frozenset(
    {"add_scale", "add_scale_nd", "ELU", "POW", "EXPLICIT_ROUND_UP"}
    | {"add_deconvolution", "add_deconvolution_nd"}
)
OLD_MEANING_SIGNS = frozenset({"add_quantize", "add_dequantize"})
