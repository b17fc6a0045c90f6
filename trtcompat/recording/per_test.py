"""The part of the pytest plugin that records each test's engine calls, or compares them."""

from __future__ import annotations

import collections
import contextlib
import hashlib
import re
from pathlib import Path
from typing import Any, Collection, Generator, Iterator

import pytest

from trtcompat.comparison import checked_tolerance
from trtcompat.errors import InputError
from trtcompat.recording.calls import Limits
from trtcompat.recording.session import Comparer, Outcome, Recorder
from trtcompat.recording.spool import Spool
from trtcompat.recording.tap import Tap

RECORDED, SAME, DIFFERENT, UNRECORDED = (
    f"trtcompat-{word}" for word in ("recorded", "same", "different", "unrecorded")
)
"""A test's properties, which reach a JUnit report. The first two count calls."""

_LEFT_OUT = "trtcompat-left-out"


class PerTest:
    """A folder holds one recording for each test, and for each fixture that tests share."""

    def __init__(
        self, folder: Path, compares: bool, tolerance: float | None, allowed: Collection[str]
    ) -> None:
        self._folder, self._compares = folder.absolute(), compares
        self._tolerance = tolerance and checked_tolerance(tolerance)
        self._allowed = allowed
        if compares and not any(folder.glob("*.rec")):
            raise InputError(
                f"{str(folder)!r} holds no recordings. Make them with --trtcompat-record={folder}."
            )
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot record to the folder {str(folder)!r}: {error}.") from error
        self._tap = Tap()
        self._test = contextlib.ExitStack()
        self._outcomes: list[Outcome | None] = []
        """Of the running test. None stands for calls that have no recording."""
        self._totals: collections.Counter[str] = collections.Counter()
        self._left_out: list[str] = []

    def close(self) -> None:
        self._test.close()
        self._tap.close()

    def _send_calls_to(self, spool: Spool | None) -> None:
        self._tap.spool = spool
        if spool is not None:
            spool.bequeath()

    def _path_for(self, name: str) -> Path:
        # Some file systems ignore case, and a test's name may hold anything.
        stem = re.sub(r"[^A-Za-z0-9_.]+", "-", name)[-100:]
        return self._folder / f"{stem}-{hashlib.sha256(name.encode()).hexdigest()[:8]}.rec"

    @contextlib.contextmanager
    def _watching(self, name: str) -> Iterator[None]:
        path = self._path_for(name)
        work: Recorder | Comparer | None = None
        if not self._compares:
            work = Recorder(path)
        elif path.exists():
            work = Comparer(path, self._tolerance, self._allowed)
        spool = Spool(Limits(0, 0)) if work is None else work.spool
        outer = self._tap.spool
        self._send_calls_to(spool)
        try:
            yield
            if work is not None:
                self._outcomes.append(outcome := work.finish())
                if not (self._compares or outcome.calls):  # it made some in an earlier run
                    path.unlink(missing_ok=True)
            elif not spool.collect().complete:
                self._outcomes.append(None)
        finally:
            self._send_calls_to(outer)
            spool.remove()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Iterator[None]:
        self._outcomes.clear()
        self._test.enter_context(self._watching(item.nodeid))
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Iterator[None]:
        """Which test comes to set up a shared fixture depends on which tests run."""
        name = f"{request.node.nodeid}::{fixturedef.argname}[{request.param_index}]"
        with contextlib.nullcontext() if fixturedef.scope == "function" else self._watching(name):
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        """Outermost, to see which tests the simulator has skipped."""
        report = (yield).get_result()
        if report.when == "setup" and report.passed:
            return
        self._test.close()
        if report.skipped and report.when == "call" and not self._compares:
            self._path_for(item.nodeid).unlink(missing_ok=True)  # it has only the first calls
        outcomes, self._outcomes = self._outcomes, []
        for outcome in outcomes if report.when == "call" and not report.skipped else ():
            if outcome is None:
                item.user_properties.append((UNRECORDED, 1))
                continue
            item.user_properties += [(_LEFT_OUT, line) for line in outcome.left_out]
            if not self._compares:
                item.user_properties.append((RECORDED, outcome.calls))
            elif outcome.passed:
                item.user_properties.append((SAME, outcome.calls))
            else:
                item.user_properties.append((DIFFERENT, 1))
                _fail(report, f"trtcompat: {outcome}")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """From reports, since pytest-xdist runs the tests in other processes."""
        for name, value in report.user_properties if report.when == "teardown" else ():
            if name == _LEFT_OUT:
                self._left_out.append(f"{report.nodeid}: {value}")
            elif name in (RECORDED, SAME, DIFFERENT, UNRECORDED):
                self._totals[name] += int(str(value))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_worker = hasattr(session.config, "workerinput")
        if not (self._totals[RECORDED] or self._totals[SAME] or is_worker or session.exitstatus):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        totals = self._totals
        if not self._compares:
            said = f"engine calls recorded in {self._folder}: {totals[RECORDED] or 'NONE'}"
        elif totals[SAME] or totals[DIFFERENT]:
            said = (
                f"engine calls as recorded: {totals[SAME]}; tests that differ: {totals[DIFFERENT]}"
            )
        else:
            said = "nothing was compared, so the run proves nothing"
        if totals[UNRECORDED]:
            said += f"; tests with calls but no recording: {totals[UNRECORDED]}"
        for line in (said, *self._left_out):
            terminalreporter.write_line(f"trtcompat: {line}")


def _fail(report: pytest.TestReport, reason: str) -> None:
    if report.passed:
        report.outcome, report.longrepr = "failed", reason
    else:
        report.sections.append(("trtcompat", reason))
