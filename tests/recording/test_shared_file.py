"""The files through which a program's processes hand in their calls."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from trtcompat.recording.shared_file import Journal, SharedFile


def test_writers_do_not_disturb_each_other():
    pieces = [bytes([n]) * 5000 * n for n in range(40)]
    with contextlib.closing(SharedFile()) as file, ThreadPoolExecutor(8) as pool:
        extents = list(pool.map(SharedFile(file.address).append, pieces))
        assert list(map(file.read, extents)) == pieces


def test_an_entry_that_was_cut_short_spoils_no_other():
    with contextlib.closing(Journal()) as journal:
        journal.add(n=1)
        journal.append(b'\n{"n": 2')
        before, position = journal.since(0)
        journal.add(n=3)
        after, _ = journal.since(position)
    assert (list(before.values()), list(after.values())) == ([{"n": 1}], [{"n": 3}])


def test_a_child_that_outlives_the_file_writes_to_no_other():
    first = SharedFile()
    first.close()
    with contextlib.closing(SharedFile()) as second:  # which gets the same descriptor
        with pytest.raises(FileNotFoundError):
            SharedFile(first.address).append(b"late")
        assert second.size() == 0
