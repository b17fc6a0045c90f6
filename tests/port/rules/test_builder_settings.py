"""There is no simulated TensorRT 7, so the old code runs on 8.5 through the shim."""

import pytest

from tests.port.support import IMPORTS, PARSED, port, reports, same_results, snippet

SETTINGS = """
    half = len(MODEL) > 0
    builder.max_workspace_size = 1 << 28
    builder.fp16_mode = half
    builder.refittable = False
    engine = builder.build_cuda_engine(network)
    result = list(engine), builder.fp16_mode, builder.refittable
"""


def test_settings_move_to_a_config():
    assert same_results(SETTINGS, PARSED, written_for=7) == (["x", "y"], True, False)


def test_config_is_made_inside_the_with():
    code = """
        with trt.Builder(logger) as builder, builder.create_network(flags) as network:
            # Room to work in
            builder.max_workspace_size = 1 << 28
            engine = builder.build_cuda_engine(network)
    """
    assert port(code, IMPORTS).splitlines()[-5:] == [
        "    config = builder.create_builder_config()",
        "    # Room to work in",
        "    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, 1 << 28)",
        "    plan = builder.build_serialized_network(network, config)",
        "    engine = None if plan is None else trt.Runtime(builder.logger)"
        ".deserialize_cuda_engine(plan)",
    ]


def test_precision_goes_to_the_library_on_11():
    assert same_results(SETTINGS, PARSED, written_for=7, target=11) == (["x", "y"], True, False)


def test_settings_stay_together_when_the_project_needs_the_shim():
    code = snippet(SETTINGS) + "builder.platform_has_tf32\n"
    assert {remedy for _, remedy in reports(code, PARSED, target=11)} == {"shim"}
    result = same_results(code, PARSED, written_for=7, target=11, shim=True)
    assert result == (["x", "y"], True, False)


def test_builder_from_elsewhere_needs_the_shim():
    code = """
        def build(builder, network):
            builder.max_workspace_size = 1 << 28
            return builder.build_cuda_engine(network)
    """
    assert {remedy for _, remedy in reports(code)} == {"shim"}


@pytest.mark.parametrize("header", ["for wanted in (True, False):", "def configure(wanted):"])
def test_setting_that_runs_again_is_cleared(header):
    code = f"{header}\n    builder.fp16_mode = wanted\nbuilder.build_cuda_engine(network)\n"
    assert "    else:\n        config.clear_flag(trt.BuilderFlag.FP16)\n" in port(code, PARSED)


def test_setting_that_a_build_with_a_config_never_read_is_dropped():
    code = """
        builder.max_workspace_size = 1 << 20
        result = list(builder.build_engine(network, builder.create_builder_config()))
    """
    assert "workspace" not in port(code, PARSED).lower()
    assert same_results(code, PARSED, written_for=7) == ["x", "y"]
