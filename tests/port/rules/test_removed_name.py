import pytest

from tests.port.support import IMPORTS, check, port, reports, run_on
from trtcompat import catalog

REMOVED = [change for change in catalog.CHANGES if change.kind is catalog.Kind.REMOVED]


def test_every_removed_name_is_reported_with_its_cure():
    lines = []
    for change in REMOVED:
        on_instance = change.owner[:1].isupper() and not change.name.isupper()
        owner = ".".join(filter(None, ["trt", change.owner]))
        lines.append(f"{owner}{'()' if on_instance else ''}.{change.name}")
    found = {d.name: d for d in check("\n".join(lines), "import tensorrt as trt\n", target=11)}
    for change in REMOVED:
        # The namespaces of TensorRT 4 are reported as a whole.
        if change.owner not in ("infer", "utils", "parsers"):
            assert change.cure in found[change.qualified_name].help


def test_name_that_only_11_lacks_is_fine_on_10():
    assert reports("flag = trt.BuilderFlag.FP16", IMPORTS) == []


def test_impossible_name_needs_a_person_and_no_shim():
    code = "parser = trt.UffParser()\n"
    assert reports(code, IMPORTS) == [("trt.UffParser", "person")]
    assert port(code, IMPORTS) == IMPORTS + code


@pytest.mark.parametrize(
    "imports",
    [
        "from tensorrt import IInt8Calibrator\nimport tensorrt as trt",
        "try:\n    import tensorrt as trt\nexcept ImportError:\n    trt = None",
        "if True: import tensorrt as trt",
        "import sys; import tensorrt as trt",
        "def load():\n    global trt\n    import tensorrt as trt  # late\nload()",
    ],
)
def test_shim_is_installed_wherever_tensorrt_is_imported(imports):
    ported = port(f"{imports}\nresult = trt.BuilderFlag.FP16.name\n", target=11)
    assert ported.count("trtcompat.install(") == 1
    assert run_on("11.4", ported) == "FP16"


def test_script_for_tensorrt_4_keeps_every_call_for_the_shim():
    code = "engine = trt.utils.load_engine(logger, path)\nengine.binding_is_input(0)\n"
    ported = port(code, IMPORTS)
    assert "install(written_for=4)" in ported
    assert ported.endswith(code)
    assert ("utils.uff_to_trt_engine", "person") in reports("trt.utils.uff_to_trt_engine", IMPORTS)
