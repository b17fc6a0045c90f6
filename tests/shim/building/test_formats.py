"""TensorRT 8.5.3 kept a format that was assigned before the tensor became an output."""

import numpy as np
import pytest

from tests.shim.building.old_style import run, start
from trtcompat.backends.library import find_tensorrt
from trtcompat.builder.int8.conversion import is_early_rtx


def packed_int8_output(trt, channels=4):
    builder, network, config = start(trt)
    config.set_flag(trt.BuilderFlag.INT8)
    x = network.add_input("x", trt.float32, (1, channels, 2, 2))
    y = network.add_identity(x).get_output(0)
    y.dtype, y.dynamic_range = trt.int8, (-127, 127)
    y.allowed_formats = 1 << int(trt.TensorFormat.CHW4)
    y.name = "y"
    network.mark_output(y)
    return builder, network, config


@pytest.mark.real_builder
def test_a_format_from_before_marking_reaches_tensorrt(written_for):
    library, trt = find_tensorrt("tensorrt_rtx"), written_for(8)
    builder, network, config = packed_int8_output(trt)
    for _ in range(0 if is_early_rtx(library) else 2):  # which needs a GPU for INT8
        assert builder.build_serialized_network(network, config) is not None
    assert library.unpatched(network.get_output(0)).allowed_formats == 1 << int(
        trt.TensorFormat.CHW4
    )


@pytest.mark.gpu
def test_an_output_is_written_in_that_format(trt8):
    builder, network, config = packed_int8_output(trt8)
    engine = builder.build_engine(network, config)
    x = np.arange(16, dtype=np.float32).reshape(1, 4, 2, 2)
    assert engine.get_binding_format(1) == trt8.TensorFormat.CHW4
    assert run(engine, {"x": x})["y"].ravel().tolist() == x.transpose(0, 2, 3, 1).ravel().tolist()


@pytest.mark.gpu
def test_a_buffer_without_room_for_the_padding_is_named(without_bindings, trt8, said):
    """TensorRT 8 wrote past its end."""
    import pycuda.autoprimaryctx  # noqa: F401
    import pycuda.driver as cuda

    builder, network, config = packed_int8_output(trt8, channels=3)
    context = builder.build_engine(network, config).create_execution_context()
    x, short, padded = map(cuda.mem_alloc, (48, 12, 16))
    assert not context.execute_v2([int(x), int(short)])
    assert "pads axis 1 to a multiple of 4" in said()
    assert context.execute_v2([int(x), int(padded)])
