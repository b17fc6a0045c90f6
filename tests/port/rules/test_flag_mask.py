import pytest

from tests.port.support import (
    IMPORTS,
    PARSED,
    assert_left_alone,
    port,
    reports,
    run_on,
    same_results,
    snippet,
)

CONFIG = PARSED + "config = builder.create_builder_config()\n"


@pytest.mark.parametrize(("target", "version"), [(10, "10.16"), (11, "11.4")])
def test_network_flag_one(target, version):
    code = """
        network = trt.Builder(logger).create_network(1)
        result = trt.OnnxParser(network, logger).parse(MODEL)
    """
    assert reports(code, IMPORTS, target=target) == [("flag-mask", "port")]
    assert (
        run_on("8.5", snippet(code, IMPORTS))
        is run_on(version, port(code, IMPORTS, target=target))
        is True
    )


def test_numbers_of_an_old_script_get_their_names():
    code = """
        config.max_workspace_size = 1 << 28
        config.flags = 1 << 5
        result = config.get_flag(trt.BuilderFlag.REFIT)
    """
    assert same_results(code, CONFIG) is True


@pytest.mark.parametrize(
    "code", ["config.flags |= 16", "config.set_tactic_sources(7)", "trt.BuilderFlag(4)"]
)
def test_numbers_of_no_known_era_need_a_person(code):
    assert reports(code, CONFIG) == [("flag-mask", "person")]


def test_masks_from_members_are_left_alone():
    assert_left_alone("config.flags = 0\nconfig.flags |= 1 << int(trt.BuilderFlag.REFIT)", CONFIG)
