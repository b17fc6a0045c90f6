"""A pytest plugin by which a test that meets the simulator's limits neither passes nor fails."""

from __future__ import annotations

import collections
from typing import Any, Generator

import pytest

from trtcompat.testing.unsimulated import SKIP_PREFIX, Children, Watch, watching

_Wrapper = Generator[None, Any, None]


class Skips:
    def __init__(self, children: Children) -> None:
        self._children = children
        self._test = Watch()
        self._fixtures: dict[str, list[str]] = {}  # one of wider scope serves later tests too
        # Imports probe for what they may never use, so these only excuse a failure.
        self._imports: dict[str, list[str]] = {}
        self._reasons: collections.Counter[str] = collections.Counter()

    def around_conftests(self) -> _Wrapper:
        """One that stops at a limit is imported again while collecting, and skips its folder."""
        with watching() as watch:
            outcome = yield
        self._imports[""] = watch.met + self._children.met()
        if outcome.excinfo and watch.reason(outcome.excinfo[1]):
            outcome.force_result([])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> _Wrapper:
        with watching() as watch:
            report = (yield).get_result()
        watch.met += self._children.met()
        self._imports.setdefault(collector.nodeid, []).extend(watch.met)
        failure = getattr(getattr(report, "call", None), "excinfo", None)
        if report.failed:
            _skip(report, collector, watch.reason(failure and failure.value))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self) -> _Wrapper:
        with watching() as self._test:
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> _Wrapper:
        before = len(self._test.met)
        yield
        self._test.met += self._children.met()
        if fixturedef.scope != "function":
            self._fixtures[fixturedef.argname] = self._test.met[before:]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> _Wrapper:
        report = (yield).get_result()
        self._test.met += self._children.met()
        if call.when == "teardown" or (report.skipped and not hasattr(report, "wasxfail")):
            return
        for name in getattr(item, "fixturenames", ()):
            self._test.met += self._fixtures.get(name, ())
        reason = self._test.reason(call.excinfo and call.excinfo.value)
        if call.excinfo and not reason:
            imported = (self._imports.get(node.nodeid, ()) for node in reversed(item.listchain()))
            reason = next((met[0] for met in imported if met), None)
        _skip(report, item, reason)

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
