"""Pairing the calls of a run with those of a recording, and reporting the first that differs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Collection, Iterable, Iterator

from trtcompat.recording.calls import Call, Recording
from trtcompat.recording.causes import HEADLINES, Cause, Finding, Judge

_JSON_VERSION = 1
_EXTRA = Finding(Cause.CALLS, None, "The recording has no call with these inputs.")


@dataclass
class Report:
    new: Recording
    old: Recording
    tolerance: float
    compared: int = 0
    """The calls found to be the same."""
    finding: Finding | None = None
    call: Call | None = None
    recorded_call: Call | None = None
    not_compared: list[str] = field(default_factory=list)

    @property
    def result(self) -> str:
        return "different" if self.finding else "same" if self.compared else "nothing-compared"

    def lines(self) -> list[str]:
        lines = [self._headline()]
        if self.finding is not None:
            lines.append(self.finding.detail)
        if self.recorded_call is not None:
            lines.append(
                f"Recorded at {self.recorded_call.place} on {self.recorded_call.tensorrt}."
            )
        return lines

    def _headline(self) -> str:
        if self.finding is not None:
            cause = HEADLINES[self.finding.cause]
            if self.call is None:
                return f"the run differs from the recording: {cause}."
            number = _number(self.new, self.call)
            return f"{self.call.place}: call {number} differs from the recording: {cause}."
        if not self.compared:
            return "nothing was compared, so the run proves nothing."
        calls = "1 call is" if self.compared == 1 else f"{self.compared} calls are"
        return f"{calls} as recorded on {self.old.calls[0].tensorrt}, within {self.tolerance:g}."

    def to_json(self) -> dict[str, Any]:
        difference = self.finding and {
            "cause": self.finding.cause.value,
            "tensor": self.finding.tensor,
            "detail": self.finding.detail,
            "call": _described(self.new, self.call),
            "recorded_call": _described(self.old, self.recorded_call),
        }
        return {
            "version": _JSON_VERSION,
            "result": self.result,
            "compared": self.compared,
            "tolerance": self.tolerance,
            "difference": difference,
            "not_compared": self.not_compared,
        }


def _number(recording: Recording, call: Call) -> int:
    return 1 + [each is call for each in recording.calls].index(True)


def _described(recording: Recording, call: Call | None) -> dict[str, Any] | None:
    if call is None:
        return None
    place = {"file": call.file, "line": call.line}
    return {"number": _number(recording, call), **place, "tensorrt": call.tensorrt}


def compare_runs(
    new: Recording, old: Recording, tolerance: float, allowed: Collection[str] = ()
) -> Report:
    """Calls are paired by their inputs, since threads and warm-ups change their order and count."""
    report, judge = Report(new, old, tolerance), Judge(new, old, tolerance, allowed)
    report.not_compared += [f"in the recording, {what}" for what in old.omissions()]
    report.not_compared += [f"in this run, {what}" for what in new.omissions()]
    concurrent = new.concurrent or old.concurrent
    # With threads and a limit, each run may have kept other calls.
    sampled = concurrent and not (new.complete and old.complete)
    lenient = "inputs" in allowed
    waiting, unpaired = list(old.calls), 0
    met: list[Call] = []
    among_old = Judge(old, old, tolerance, ())

    def unmet() -> Iterator[Call]:
        """Not those that only repeat a call that has been met, as a warm-up does."""
        for call in waiting:
            alike = (other for other in met if _inputs(other) == _inputs(call))
            if all(among_old.outputs(call, other) for other in alike):
                yield call

    for call in new.calls:
        partner = _partner(judge, call, waiting + met, concurrent)
        if partner is None and (sampled or lenient or not (old.complete or any(unmet()))):
            unpaired += 1
            continue
        partner = partner or _likeliest(call, unmet())
        finding = (
            (judge.inputs(call, partner) or judge.outputs(call, partner)) if partner else _EXTRA
        )
        if finding is not None or partner is None:
            report.finding, report.call, report.recorded_call = finding, call, partner
            return report
        report.compared += any(tensor.digest for tensor in partner.outputs)
        if partner in waiting:
            waiting.remove(partner)
            met.append(partner)
    missed = list(unmet())
    if missed and new.calls and new.complete and not lenient:
        detail = f"The run made {len(new.calls)} calls, and none like this one."
        report.finding, report.recorded_call = Finding(Cause.CALLS, None, detail), missed[0]
    elif missed or unpaired:
        report.not_compared.append(f"calls whose inputs only one run has: {len(missed) + unpaired}")
    return report


def _partner(judge: Judge, call: Call, candidates: list[Call], concurrent: bool) -> Call | None:
    """The first with the very same inputs, or else with inputs within the tolerance."""
    inputs = _inputs(call)
    identical = (other for other in candidates if _inputs(other) == inputs)
    close = (other for other in candidates if judge.inputs(call, other) is None)
    if concurrent:  # threads may give one input to several engines, in any order
        for other in candidates:
            if _inputs(other) == inputs and not judge.outputs(call, other):
                return other
    return _likeliest(call, identical) or _likeliest(call, close)


def _likeliest(call: Call, candidates: Iterable[Call]) -> Call | None:
    """The first of the same engine, as far as names tell: two engines may take one input."""
    first = None
    for other in candidates:
        if {t.name for t in other.outputs} == {t.name for t in call.outputs}:
            return other
        first = first or other
    return first


def _inputs(call: Call) -> set[tuple[tuple[int, ...], str | None]]:
    return {(tensor.shape, tensor.digest) for tensor in call.inputs}
