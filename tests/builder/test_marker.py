import pytest
from hypothesis import given
from hypothesis import strategies as st

from trtcompat.builder import marker
from trtcompat.errors import TrtCompatError


def test_version_1_stays_readable():
    assert marker.read("trtcompat/1;max_batch_size=4;lenet") == (4, "lenet")


@given(st.integers(1, 2**31), st.text() | st.just("trtcompat/9;max_batch_size=2;x"))
def test_any_name_is_recovered(size, name):
    assert marker.read(marker.write(marker.Marker(size, name))) == (size, name)


@pytest.mark.parametrize("name", ["", "Unnamed Network 0", "trtcompat", "trtcompat/models/a"])
def test_an_ordinary_name_has_no_marker(name):
    assert marker.read(name) is None


def test_a_later_version_asks_for_an_upgrade():
    with pytest.raises(TrtCompatError, match=r"version 2 .* Upgrade trtcompat"):
        marker.read("trtcompat/2;anything")


@pytest.mark.parametrize("body", ["", "max_batch_size=0;net", "max_batch_size=4"])
def test_a_damaged_marker_is_refused(body):
    with pytest.raises(TrtCompatError, match="damaged"):
        marker.read(f"trtcompat/1;{body}")
