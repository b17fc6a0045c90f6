import numpy as np
import pytest

from tests.shim.building.layer_cases import CASES
from tests.shim.building.old_style import run, start

BATCH = 3


def define(trt, name):
    """The case's network, with feeds for a batch and NumPy's answer to them."""
    function, specs = CASES[name]
    builder, network, config = start(trt, flags=0)
    builder.max_batch_size = BATCH + 1
    random = np.random.default_rng(0)
    inputs, feeds = [], {}
    for index, (shape, dtype) in enumerate(specs):
        inputs.append(network.add_input(f"x{index}", getattr(trt, dtype), shape))
        low, high, step = (0, 3, 1) if dtype == "int32" else (-16, 17, 1 / 8)
        feeds[f"x{index}"] = (random.integers(low, high, (BATCH, *shape)) * step).astype(dtype)
    layer, reference = function(trt, network, *inputs)
    output = layer.get_output(0)
    output.name = "y"
    if not output.is_network_output:
        network.mark_output(output)
    expected = np.stack([reference(*item) for item in zip(*feeds.values())])
    assert tuple(output.shape) == expected.shape[1:]
    return builder, network, config, feeds, expected


@pytest.mark.real_builder
@pytest.mark.parametrize("name", CASES)
def test_each_layer_has_its_old_shape_and_builds(written_for, name):
    builder, network, config, _, _ = define(written_for(8), name)
    assert builder.build_serialized_network(network, config) is not None


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
def test_each_layer_computes_each_item(trt8, name):
    builder, network, config, feeds, expected = define(trt8, name)
    actual = run(builder.build_engine(network, config), feeds, BATCH)["y"]
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(actual, expected, atol=2e-3)
