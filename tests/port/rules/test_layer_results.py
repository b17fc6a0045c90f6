import pytest

from tests.port.support import PARSED, port, reports, same_results

NETWORK = (
    PARSED
    + """\
config = builder.create_builder_config()
config.max_workspace_size = 1 << 28
y = network.get_output(0)
network.unmark_output(y)
network.mark_output(network.add_activation(y, trt.ActivationType.ELU).get_output(0))
"""
)
MENDS = "trtcompat.networks.avoid_faults(network, written_for=8)\n"


@pytest.mark.parametrize("build", ["build_engine", "build_serialized_network"])
def test_network_is_mended_just_before_its_build(build):
    code = f"result = builder.{build}(network, config) is not None\n"
    assert f"{MENDS}result = " in port(code, NETWORK, target=11)
    assert same_results(code, NETWORK, target=11) is True


def test_other_layers_and_target_10_need_no_library():
    code = "builder.build_engine(network, config)\n"
    assert "trtcompat" not in port(code, NETWORK.replace(".ELU", ".RELU"), target=11)
    assert "trtcompat" not in port(code, NETWORK, target=10)


def test_build_with_no_place_before_it_is_for_review():
    code = "plans = [builder.build_serialized_network(n, config) for n in networks]\n"
    assert ("layer-results", "review") in reports(code, NETWORK, target=11)


def test_layer_and_build_in_different_files(project):
    layers = "def norm(network, x, *w):\n    return network.add_scale(x, *w).get_output(0)\n"
    main = NETWORK.replace(".ELU", ".RELU") + "from layers import norm\nnorm(network, y)\n"
    made = project({"layers.py": layers, "main.py": main + "builder.build_engine(network, config)"})
    assert made.port() == 0
    assert MENDS in made["main.py"]
