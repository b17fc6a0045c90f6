import pytest

from tests.shim.building.old_style import parse, start
from tests.support import models

pytestmark = pytest.mark.versions("8.6", "10.0", "10.16", "11.4")


def mask(*members):
    return sum(1 << int(member) for member in members)


def flags_on(trt, config):
    return {name for name, flag in trt.BuilderFlag.__members__.items() if config.get_flag(flag)}


def test_the_workspace_is_the_pool_limit(trt8):
    _, _, config = start(trt8)
    config.max_workspace_size = 256 << 20
    assert config.max_workspace_size == 256 << 20
    assert config.get_memory_pool_limit(trt8.MemoryPoolType.WORKSPACE) == 256 << 20


@pytest.mark.parametrize(
    "name", ["FP16", "INT8", "STRICT_TYPES", "OBEY_PRECISION_CONSTRAINTS", "REFIT", "DIRECT_IO"]
)
def test_a_flag_is_itself_and_no_other(trt8, name):
    _, _, config = start(trt8)
    flag = getattr(trt8.BuilderFlag, name)
    config.set_flag(flag)
    assert flags_on(trt8, config) == {"TF32", name}
    assert config.flags == mask(trt8.BuilderFlag.TF32, flag)
    config.clear_flag(flag)
    assert flags_on(trt8, config) == {"TF32"}
    config.flags = mask(flag)
    assert flags_on(trt8, config) == {name}
    config.reset()
    assert name not in flags_on(trt8, config)


def test_fp16_and_int8_keep_their_bare_numbers(trt8):
    _, _, config = start(trt8)
    config.flags = 0b11
    assert flags_on(trt8, config) == {"FP16", "INT8"}


def test_flags_that_only_steered_the_old_builder_do_not_fail_the_build(trt8):
    builder, network, config = parse(trt8, models.linear(2))
    flag = trt8.BuilderFlag
    config.flags |= mask(flag.STRICT_TYPES, flag.PREFER_PRECISION_CONSTRAINTS)
    config.set_flag(flag.ENABLE_TACTIC_HEURISTIC)
    config.min_timing_iterations = 2
    before = config.flags
    assert builder.build_engine(network, config) is not None
    assert (config.flags, config.min_timing_iterations) == (before, 2)


def test_an_old_tactic_source_does_not_turn_another_off(trt8):
    _, _, config = start(trt8)
    source = trt8.TacticSource
    assert config.set_tactic_sources(mask(source.CUBLAS, source.EDGE_MASK_CONVOLUTIONS))
    assert config.get_tactic_sources() & mask(source.CUBLAS)
    assert config.set_tactic_sources(config.get_tactic_sources() & ~mask(source.CUBLAS))
    assert config.get_tactic_sources() == mask(source.EDGE_MASK_CONVOLUTIONS)


def test_an_old_preview_feature_does_not_turn_another_on(trt8):
    _, _, config = start(trt8)
    features = trt8.PreviewFeature.__members__

    def features_on():
        return {name for name in features if config.get_preview_feature(features[name])}

    config.set_preview_feature(features["FASTER_DYNAMIC_SHAPES_0805"], False)
    before = features_on()
    config.set_preview_feature(features["FASTER_DYNAMIC_SHAPES_0805"], True)
    assert features_on() - before == {"FASTER_DYNAMIC_SHAPES_0805"}


def test_quantization_flags_are_kept(trt8):
    _, _, config = start(trt8)
    flag = trt8.QuantizationFlag.CALIBRATE_BEFORE_FUSION
    config.set_quantization_flag(flag)
    assert (config.get_quantization_flag(flag), config.quantization_flags) == (True, 1)
    config.clear_quantization_flag(flag)
    assert not config.get_quantization_flag(flag)
