"""The simulator has no hand-built layers, so these use the real builder and the real GPU."""

import numpy as np
import pytest

import trtcompat
from tests.port.support import IMPORTS, port, reports, snippet

NETWORK = """
    import numpy as np
    import tensorrt as trt

    builder = trt.Builder(trt.Logger())
    network = builder.create_network(1)
    x = network.add_input("x", trt.float32, (2, 1, 4, 4))
    signs = np.array([1, -1], "f4")
    conv = network.add_convolution(x, num_output_maps=2, kernel_shape=(1, 1), kernel=signs)
    conv.padding = (1, 1)
    pool = network.add_pooling(conv.get_output(0), trt.PoolingType.MAX, (3, 3))
    pool.stride = (3, 3)
    kernel, bias = np.arange(24, dtype="f4").reshape(3, 8), np.arange(3, dtype="f4")
    dense = network.add_fully_connected(pool.get_output(0), 3, kernel, bias=trt.Weights(bias))
    plain = network.add_fully_connected(dense.get_output(0), 1, bias)
    for name, layer in (("dense", dense), ("plain", plain)):
        layer.get_output(0).name = name
        network.mark_output(layer.get_output(0))
    shapes = [tuple(network.get_output(i).shape) for i in range(2)]
    plan = builder.build_serialized_network(network, builder.create_builder_config())
"""


def build(code, module):
    namespace = {}
    exec(code.replace("import tensorrt", f"import {module}"), namespace)
    return namespace


@pytest.mark.real_builder
def test_ported_layers_build_with_the_old_shapes():
    built = build(port(NETWORK), "tensorrt_rtx")
    assert built["shapes"] == [(2, 3, 1, 1), (2, 1, 1, 1)]
    assert built["plan"].nbytes > 0


@pytest.mark.gpu
def test_old_layers_and_ported_ones_give_the_same_values(trt):
    is_old = hasattr(trt.INetworkDefinition, "add_fully_connected")
    built = build(snippet(NETWORK) if is_old else port(NETWORK), trt.__name__)
    x = np.arange(32, dtype="f4").reshape(2, 1, 4, 4) - 10
    padded = np.pad(np.concatenate([x, -x], axis=1), [(0, 0), (0, 0), (1, 1), (1, 1)])
    pooled = padded.reshape(2, 2, 2, 3, 2, 3).max(axis=(3, 5)).reshape(2, 8)
    dense = pooled @ built["kernel"].T + built["bias"]
    outputs = trtcompat.load(bytes(built["plan"])).run({"x": x})
    np.testing.assert_allclose(outputs["dense"].reshape(2, 3), dense, rtol=2e-3)
    np.testing.assert_allclose(outputs["plain"].ravel(), dense @ built["bias"], rtol=2e-3)


def test_layer_whose_weights_are_touched_needs_the_shim():
    code = """
        layer = network.add_fully_connected(x, 3, kernel)
        layer.bias = bias
    """
    assert reports(code, IMPORTS) == [("INetworkDefinition.add_fully_connected", "shim")]
