from types import ModuleType

import pytest

from trtcompat import catalog
from trtcompat.errors import TrtCompatError

pytestmark = [pytest.mark.versions("10.16", "11.4"), pytest.mark.usefixtures("without_bindings")]


@pytest.mark.simulated
def test_every_removed_name_comes_back(trt, written_for):
    written_for(3)

    def is_missing(change):
        owner = getattr(trt, change.owner, None) if change.owner else trt
        has_members = isinstance(owner, (type, ModuleType)) and bool(owner)
        return has_members and change.name not in dir(owner)

    removed = [change for change in catalog.CHANGES if change.kind is catalog.Kind.REMOVED]
    assert [change.qualified_name for change in removed if is_missing(change)] == []


def test_a_renamed_member_is_the_new_one(trt8):
    assert trt8.ResizeMode is trt8.InterpolationMode
    assert trt8.ProfilingVerbosity.VERBOSE == trt8.ProfilingVerbosity.DETAILED


def test_a_removed_layer_type_equals_no_other(trt8):
    numbers = [*map(int, trt8.LayerType.__members__.values())]
    assert numbers.count(int(trt8.LayerType.FULLY_CONNECTED)) == 1
    assert trt8.LayerType.FULLY_CONNECTED.name == "FULLY_CONNECTED"


def test_an_impossible_name_raises_only_when_used(trt8):
    class Parser(trt8.UffParser):
        order = trt8.UffInputOrder.NCHW

    for cls in (trt8.UffParser, Parser):
        with pytest.raises(TrtCompatError, match=r"removed in TensorRT 9.*ONNX"):
            cls()


def test_an_impossible_method_raises_with_advice(trt, written_for):
    trt7 = written_for(7)
    network = trt7.Builder(trt7.Logger()).create_network(1)
    with pytest.raises(TrtCompatError, match="add_loop"):
        network.add_rnn()


def test_names_older_than_the_script_stay_away(trt, written_for):
    written_for(10)
    assert not hasattr(trt.ICudaEngine, "num_bindings")
    assert not hasattr(trt, "UffParser")
