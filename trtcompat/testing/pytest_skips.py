"""A pytest plugin by which a test that meets the simulator's limits neither passes nor fails."""

from __future__ import annotations

import collections
import contextlib
from typing import Any, Generator, Iterator

import pytest

from trtcompat.testing.probes import Probe, noticing_reads
from trtcompat.testing.unsimulated import SKIP_PREFIX, Children, Excuse, Watch, note, watching

_Wrapper = Generator[None, Any, None]


class Skips:
    def __init__(self, children: Children) -> None:
        self._children = children
        self._test = Watch()
        self._was_skipped = False
        self._fixtures: dict[Any, Watch] = {}  # of wider scope, which serve later tests too
        self._imports: dict[str, list[Excuse]] = collections.defaultdict(list)
        self._probes: list[Probe] = []
        self._reasons: collections.Counter[str] = collections.Counter()

    @contextlib.contextmanager
    def _watching(self) -> Iterator[Watch]:
        with watching() as watch:
            yield watch
        self._probes += watch.probes

    def _excuse_import(
        self, nodeid: str, watch: Watch, failure: BaseException | None
    ) -> str | None:
        """Imports probe for what they may never use, so most that they meet excuses nothing."""
        news = self._children.news()
        news.excuses += watch.excuses
        # A child that was stopped has not written what it should have.
        unwritten = [Excuse(reason, "^FileNotFoundError") for reason in news.met]
        self._imports[nodeid] += news.excuses + unwritten
        news.met += [probe.reason for probe in self._probes if failure and probe.led_to(failure)]
        return news.reason(failure) if failure else None

    def around_conftests(self) -> _Wrapper:
        """One that stops at a limit is imported again while collecting, and skips its folder."""
        with self._watching() as watch:
            outcome = yield
        if self._excuse_import("", watch, outcome.excinfo and outcome.excinfo[1]):
            outcome.force_result([])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> _Wrapper:
        with self._watching() as watch:
            outcome = yield
        if outcome.excinfo:  # such as SystemExit, at which pytest gives up
            report = pytest.CollectReport(collector.nodeid, "failed", None, [])
            failure = outcome.excinfo[1]
        else:
            report = outcome.get_result()
            caught = getattr(getattr(report, "call", None), "excinfo", None)
            failure = caught.value if caught and report.failed else None
        reason = self._excuse_import(collector.nodeid, watch, failure)
        if reason and not isinstance(failure, KeyboardInterrupt):
            _skip(report, collector, reason)
            outcome.force_result(report)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> _Wrapper:
        self._was_skipped = False
        with self._watching() as self._test, noticing_reads(self._probes, note):
            for nodeid in ("", *(node.nodeid for node in item.listchain())):
                self._test.excuses += self._imports[nodeid]
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> _Wrapper:
        with self._watching() as watch:
            yield
        watch.include(self._children.news())
        self._test.include(watch)
        self._fixtures[fixturedef] = watch

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self._fixtures.pop(fixturedef, None)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> _Wrapper:
        report = (yield).get_result()
        self._test.include(self._children.news())
        if report.skipped and not hasattr(report, "wasxfail"):
            return
        for fixture, watch in self._fixtures.items():
            if fixture.argname in getattr(item, "fixturenames", ()):
                self._test.include(watch)
        reason = self._test.reason(call.excinfo and call.excinfo.value)
        if call.when != "teardown" or (report.failed and not self._was_skipped):
            _skip(report, item, reason)
            self._was_skipped = bool(reason)
        elif reason:  # the test has been counted
            report.outcome, report.longrepr = "passed", None

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Counted here, since with xdist only the reports reach the first process."""
        text = report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else ""
        if text.startswith(SKIP_PREFIX):
            self._reasons[text] += 1

    pytest_collectreport = pytest_runtest_logreport

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._reasons and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for reason, count in self._reasons.most_common():
            terminalreporter.write_line(f"trtcompat: {count} skipped; {reason}")


def _skip(report: Any, node: Any, reason: str | None) -> None:
    if reason:
        _, line, _ = getattr(node, "location", (None, 0, None))
        report.outcome = "skipped"
        report.longrepr = (str(node.path), (line or 0) + 1, f"{SKIP_PREFIX}{reason}")
        vars(report).pop("wasxfail", None)
