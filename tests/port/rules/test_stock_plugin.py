import pytest

from tests.port.support import IMPORTS, reports


@pytest.mark.parametrize(
    ("name", "target", "is_gone"),
    [("BatchedNMS_TRT", 11, True), ("BatchedNMS_TRT", 10, False), ("Mine", 11, False)],
)
def test_plugin_that_the_target_lacks_needs_the_shim(name, target, is_gone):
    code = f"trt.get_plugin_registry().get_plugin_creator('{name}', '1')"
    assert (("stock-plugin", "shim") in reports(code, IMPORTS, target=target)) == is_gone
