import pytest

from tests.port.support import LOADED, PARSED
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
