"""Fresh objects read through the shim as they did on real TensorRT 8.5.3."""

import json

import pytest

from tests.oracle import properties
from tests.oracle.recordings import FOLDER

RECORDED = json.loads((FOLDER / "properties.trt-8.5.3.json").read_text())
RUNNING = [name for name in RECORDED if name.startswith(("ICudaEngine", "IExecutionContext"))]
EXPECTED_DIFFERENCES = {
    # They depend on the GPU, or on the kernels that the builder chose.
    *("max_workspace_size", "device_memory_size", "ICudaEngine.num_layers", "tactic_sources"),
    # Masks, whose bits are the installed TensorRT's. The recording has each flag by itself too.
    *("flags", "allowed_formats"),
    # DEFAULT is another name for STANDARD.
    "engine_capability",
    # INT8 tensors did not show as such, and the probe dequantizes floats, which only 8 put up with.
    *("IQuantizeLayer.get_output(0).dtype", "IDequantizeLayer.get_output(0).shape"),
}
#: TensorRT 8 added these to an implicit-batch network, where the shim asks for explicit batch.
NEED_EXPLICIT_BATCH = (
    *("IQuantize", "IDequantize", "IEinsum", "IFill", "INonZero", "IOneHot", "IScatter"),
    "IGatherLayer ND",
)
#: There it refused a comparison, which the shim allows, and gave a resize without a size a shape.
NOT_COMPARABLE = ("IElementWiseLayer, implicit", "IResizeLayer, implicit")


def differences(trt, names):
    found = {}
    for name, actual in properties.answers(trt, names).items():
        expected, owner = RECORDED[name], name.split(",")[0].split()[0]
        is_refused = name.startswith(NEED_EXPLICIT_BATCH) and name.endswith("implicit")
        if is_refused or "refused" in expected or name in NOT_COMPARABLE:
            continue
        for member, value in expected.items():
            is_known = EXPECTED_DIFFERENCES & {member, f"{owner}.{member}"}
            if actual.get(member, "missing") != value and not is_known:
                found[name, member] = actual.get(member, "missing"), value
    return found


@pytest.mark.real_builder
def test_builders_networks_layers_and_tensors(written_for):
    names = [name for name in RECORDED if name not in RUNNING]
    assert differences(written_for(8, packages=["tests"]), names) == {}


@pytest.mark.gpu
def test_engines_and_contexts(without_bindings, trt8):
    assert differences(trt8, RUNNING) == {}
