import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trtcompat.builder import io_record, marker
from trtcompat.builder.io_record import IoRecord
from trtcompat.errors import TrtCompatError

RECORD = IoRecord(("x", "scores", "boxes"), ("x", "boxes", "scores"), ("boxes",))


def test_version_1_stays_readable():
    name = "net;trtcompat-io/1;old=2,1,0;declared=2,0,1;narrowed=0"
    assert io_record.read(name, ["x", "boxes", "scores"]) == RECORD


@settings(derandomize=True, max_examples=50)
@given(st.text() | st.just("a;trtcompat-io/9;b"), st.lists(st.text(), min_size=1, unique=True))
def test_any_names_are_recovered(name, tensors):
    record = IoRecord(tuple(tensors), tuple(reversed(tensors)), tuple(tensors[1:]))
    written = io_record.write(name, record)
    assert io_record.read(written, tensors) == record
    assert io_record.strip(written) == name


def test_it_leaves_the_implicit_batch_marker_readable():
    name = io_record.write(marker.write(marker.Marker(4, "lenet")), RECORD)
    assert marker.read(name) == (4, "lenet")


def test_a_plain_name_or_other_tensors_give_none():
    assert io_record.read("Unnamed Network 0", ["x"]) is None
    assert io_record.read(io_record.write("net", RECORD), ["x", "boxes"]) is None


@pytest.mark.parametrize(
    ("ending", "advice"),
    [("2;anything", "Upgrade"), ("1;", "damaged"), ("1;old=0;declared=1;narrowed=", "damaged")],
)
def test_a_record_that_cannot_be_read_is_refused(ending, advice):
    with pytest.raises(TrtCompatError, match=advice):
        io_record.read(f"net;trtcompat-io/{ending}", ["x"])
