"""`add_fully_connected`, which became a matrix multiplication."""

from __future__ import annotations

from trtcompat.port.findings import Rule
from trtcompat.port.reading.uses import Use
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix
from trtcompat.port.writing.helpers import Helper

rule = Rule("TRT109", "fully-connected", "`add_fully_connected`")

_FULLY_CONNECTED = Helper(
    '''
    def _add_fully_connected(network, input, num_outputs, kernel, bias=None):
        """Flatten the last three axes and apply a linear map, giving (..., num_outputs, 1, 1)."""
        kept = (0,) * (len(input.shape) - 3)
        broadcast = (1,) * (len(kept) - 1)
        width = kernel.size // num_outputs
        flat = network.add_shuffle(input)
        flat.reshape_dims = kept + (width,)
        weights = network.add_constant(broadcast + (num_outputs, width), kernel)
        layer = network.add_matrix_multiply(
            flat.get_output(0),
            trt.MatrixOperation.NONE,
            weights.get_output(0),
            trt.MatrixOperation.TRANSPOSE,
        )
        if bias is not None and bias.size:
            offsets = network.add_constant(broadcast + (1, num_outputs), bias)
            layer = network.add_elementwise(
                layer.get_output(0), offsets.get_output(0), trt.ElementWiseOperation.SUM
            )
        result = network.add_shuffle(layer.get_output(0))
        result.reshape_dims = kept + (num_outputs, 1, 1)
        return result
    ''',
    public="fully_connected",
)

#: What the helper's last layer can stand in for.
_HARMLESS_MEMBERS = frozenset({"get_output", "name", "num_outputs"})


@rule.rewrites("INetworkDefinition.add_fully_connected")
def rewrite(use: Use, fix: Fix) -> None:
    method, call = syntax.called(use, fix)
    touched = fix.module.members_used(call) - _HARMLESS_MEMBERS
    if touched:
        raise CannotRewriteError(f"The script uses the layer's `{min(touched)}`.")
    syntax.to_function(fix, method, call, fix.helper(_FULLY_CONNECTED))
