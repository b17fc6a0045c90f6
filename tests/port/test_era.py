import pytest

from tests.port.support import IMPORTS, LOADED, PARSED
from trtcompat.port import era


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (LOADED + "trt.infer.ConsoleLogger()", 4),
        (PARSED + "builder.fp16_mode = True", 7),
        (LOADED + "engine.num_bindings", 8),
        (PARSED, 8),
        (LOADED + "engine.num_io_tensors", 10),
        (LOADED, None),
        ("print 'tensorrt'", None),
    ],
    ids=lambda value: value.splitlines()[-1] if isinstance(value, str) else value,
)
def test_era_is_inferred(source, expected):
    assert era.infer(source) == expected


@pytest.mark.parametrize("setting", ["pass", "config.set_flag(trt.BuilderFlag.FP16)"])
@pytest.mark.parametrize(("flags", "expected"), [("1", 8), ("1 << 0", 8), ("", 10), ("0", 10)])
def test_the_flags_of_an_onnx_network_show_the_era(flags, setting, expected):
    source = f"""{IMPORTS}
builder = trt.Builder(logger)
network, config = builder.create_network({flags}), builder.create_builder_config()
trt.OnnxParser(network, logger).parse(MODEL)
{setting}
builder.build_serialized_network(network, config)
"""
    assert era.infer(source) == expected


def test_a_network_by_hand_without_flags_shows_no_era():
    source = f"""{IMPORTS}
builder = trt.Builder(logger)
builder.build_serialized_network(builder.create_network(), builder.create_builder_config())
"""
    assert era.infer(source) is None
