import contextlib
import json

import pytest

from trtcompat.recording.session import Comparer, Recorder
from trtcompat.recording.tap import Tap


class Rig:
    """Records and compares functions, in this process."""

    def __init__(self, tap, path):
        self.tap, self.path = tap, path

    def _watch(self, work, program):
        self.tap.spool = work.spool
        try:
            self.result = program()
            return work.finish()
        finally:
            self.tap.spool = None
            work.spool.remove()

    def record(self, program, calls=None, nbytes=None):
        return self._watch(Recorder(self.path, calls, nbytes), program)

    def compare(self, program, tolerance=None, allow=()):
        """The JSON form."""
        self.outcome = self._watch(Comparer(self.path, tolerance, allow), program)
        return json.loads(self.outcome.details)

    def cause(self, program, **options):
        """Or "same"."""
        report = self.compare(program, **options)
        assert self.outcome.passed == (report["result"] == "same")
        return report["difference"]["cause"] if report["difference"] else report["result"]


@pytest.fixture
def rig(trt, tmp_path):
    with contextlib.closing(Tap()) as tap:
        yield Rig(tap, tmp_path / "calls.rec")
