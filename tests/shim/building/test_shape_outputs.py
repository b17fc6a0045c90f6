"""An output that holds a shape was written to its binding on the device, like any other."""

import numpy as np
import pytest

from tests.shim.building.old_style import add_profile, noise, parse, run
from tests.support.models import T, node, onnx_model

READERS = {
    "nothing": node("Relu", ["x"], ["y"]),
    "a layer that takes it as a shape": node("Expand", ["one", "size"], ["y"]),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_shape_output_reaches_the_buffer_of_an_old_script(trt8, reader):
    nodes = [node("Shape", ["x"], ["size"]), READERS[reader]]
    outputs = [("size", T.INT64, [2]), ("y", T.FLOAT, ["n", 3])]
    model = onnx_model(nodes, [("x", T.FLOAT, ["n", 3])], outputs, one=np.float32([1]))
    builder, network, config = parse(trt8, model)
    add_profile(builder, config, x=[(1, 3), (2, 3), (8, 3)])
    size = run(builder.build_engine(network, config), {"x": noise(5, 3)})["size"]
    assert (size.dtype, size.tolist()) == (np.int32, [5, 3])
