import pytest

from tests.port.support import IMPORTS, PARSED, port, same_results

CONFIG = PARSED + "config = builder.create_builder_config()\n"
BUILDS = "result = builder.build_serialized_network(network, config) is not None\n"


def test_explicit_batch_goes_on_11():
    assert "create_network(0)" in port(BUILDS, CONFIG, target=11)
    assert same_results(BUILDS, CONFIG, target=11) is True


def test_explicit_batch_stays_where_the_shim_reads_it():
    code = f"builder.platform_has_tf32\nconfig.max_workspace_size = 1 << 28\n{BUILDS}"
    ported = port(code, CONFIG, target=11)
    assert "trtcompat.install(written_for=8)  # for Builder.platform_has_tf32\n" in ported
    assert "EXPLICIT_BATCH" in ported
    assert "set_memory_pool_limit" in ported
    assert same_results(code, CONFIG, target=11, shim=True) is True


def test_bits_leave_a_mask():
    code = """
        sources = trt.TacticSource
        config.set_tactic_sources(
            1 << int(sources.CUBLAS)
            | 1 << int(sources.CUDNN)  # for transformers
            | 1 << int(sources.EDGE_MASK_CONVOLUTIONS)
        )
        result = bool(config.get_tactic_sources() & 1 << int(sources.EDGE_MASK_CONVOLUTIONS))
    """
    assert "# for transformers" in port(code, CONFIG, target=11)
    assert same_results(code, CONFIG, target=11) is True


def test_switches_go():
    code = """
        config.set_flag(trt.BuilderFlag.STRICT_TYPES)
        config.set_preview_feature(trt.PreviewFeature.FASTER_DYNAMIC_SHAPES_0805, True)
        result = builder.build_serialized_network(network, config) is not None
    """
    assert "PREFER_PRECISION_CONSTRAINTS" in port(code, CONFIG)
    assert same_results(code, CONFIG) is same_results(code, CONFIG, target=11) is True


def test_explicit_precision_does_not_become_strong_typing():
    code = """
        F = trt.NetworkDefinitionCreationFlag
        flags = 1 << int(F.EXPLICIT_BATCH) | 1 << int(F.EXPLICIT_PRECISION)
    """
    assert port(code, IMPORTS).endswith("flags = 1 << int(F.EXPLICIT_BATCH)\n")


@pytest.mark.parametrize("test", ["True if mask else False", "bool(3 & mask)"])
def test_explicit_batch_mask_that_is_tested_does_not_become_zero(test):
    code = f"mask = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)\nresult = {test}"
    assert same_results(code, IMPORTS, target=11, shim=True) is True
