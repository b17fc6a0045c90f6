"""How one call differs from its recording, and the likely cause."""

from __future__ import annotations

import enum
from typing import Collection, Iterator, NamedTuple, Sequence

from trtcompat.comparison import Fault, Verdict, compare
from trtcompat.recording.calls import Call, Recording, Tensor

# No choice of precision or of kernels moves a result this far.
_BEYOND_ROUNDING = 0.25


class Cause(enum.Enum):
    INPUTS = "inputs"
    SWAPPED = "outputs-swapped"
    INTEGER_WIDTH = "integer-width"
    TYPE = "type"
    SHAPE = "shape"
    NOT_FINITE = "nan-or-infinity"
    PRECISION = "precision"
    TENSORS = "other-tensors"
    FAILED = "failed"
    CALLS = "other-calls"


HEADLINES = {
    Cause.INPUTS: "the inputs already differ",
    Cause.SWAPPED: "outputs swapped",
    Cause.INTEGER_WIDTH: "another integer width",
    Cause.TYPE: "another type",
    Cause.SHAPE: "another shape",
    Cause.NOT_FINITE: "NaN or infinity",
    Cause.PRECISION: "precision",
    Cause.TENSORS: "other inputs or outputs",
    Cause.FAILED: "TensorRT refused a call",
    Cause.CALLS: "another number of calls",
}


class Finding(NamedTuple):
    cause: Cause
    tensor: str | None
    detail: str


class Judge:
    """Each method takes a call or a tensor of the new run, and then one of the recording."""

    def __init__(
        self, new: Recording, old: Recording, tolerance: float, allowed: Collection[str]
    ) -> None:
        self._new, self._old = new, old
        self._tolerance = tolerance
        self._allowed = allowed

    def inputs(self, new: Call, old: Call) -> Finding | None:
        if len(new.inputs) != len(old.inputs):
            return _other_tensors("inputs", new.inputs, old.inputs)
        findings = (self._input(now, then, old) for now, then in _pairs(new.inputs, old.inputs))
        return next(filter(None, findings), None)

    def _input(self, now: Tensor, then: Tensor, old: Call) -> Finding | None:
        verdict = self._verdict(now, then)
        is_lost = now.digest is None and then.digest is not None
        # An input of another width with the same values was converted rightly.
        if not (verdict.fault or is_lost):
            return None
        subject = f"Input {now.name!r}"
        if verdict.fault is Fault.SHAPE:
            detail = f"{subject}: {verdict.problem}. Check the shape that the program sets."
        elif now.dtype != then.dtype and (is_lost or self._starts_alike(now, then)):
            return _other_type("Input", now, then, "Convert the array before it is copied.")
        elif is_lost:
            detail = _unreadable(subject, now)
        elif other := self._holder(now, old.inputs):
            detail = f"{subject} holds what {other.name!r} held. Bind the inputs by name."
        else:
            detail = (
                f"{subject}: {verdict.problem}. Seed any random input, and check the code before "
                "the call. If it is a warm-up on uninitialised memory, allow 'inputs'."
            )
        return Finding(Cause.INPUTS, now.name, detail)

    def _starts_alike(self, now: Tensor, then: Tensor) -> bool:
        """As when an array of the old type is copied into the new buffer."""
        size = min(now.nbytes, then.nbytes)
        return self._new.read(str(now.digest))[:size] == self._old.read(str(then.digest))[:size]

    def _holder(self, now: Tensor, others: Sequence[Tensor]) -> Tensor | None:
        """The recorded tensor that had its values."""
        stored = (other for other in others if now.digest and other.digest)
        return next((other for other in stored if not self._verdict(now, other).fault), None)

    def outputs(self, new: Call, old: Call) -> Finding | None:
        if new.succeeded != old.succeeded:
            when = "in the recorded run" if new.succeeded else "now"
            return Finding(Cause.FAILED, None, f"The call failed {when}. The logger was told why.")
        if len(new.outputs) != len(old.outputs):
            return _other_tensors("outputs", new.outputs, old.outputs)
        pairs = _pairs(new.outputs, old.outputs)
        findings = [*self._layout(new, old, pairs)] if new.raw else []
        findings += filter(None, (self._values(now, then, old) for now, then in pairs))
        return next(iter(findings), None)

    def _layout(
        self, new: Call, old: Call, pairs: list[tuple[Tensor, Tensor]]
    ) -> Iterator[Finding]:
        """What misleads a program that reads buffers by position, or as the type it knew."""
        if old.raw and "order" not in self._allowed and [t for _, t in pairs] != list(old.outputs):
            yield Finding(
                Cause.SWAPPED,
                None,
                f"The outputs are bound as {_names(new.outputs)}, and were {_names(old.outputs)}. "
                "Take them by name; if the program does, allow 'order'.",
            )
        for now, then in pairs:
            if now.dtype != then.dtype and "types" not in self._allowed:
                advice = "Read its buffer as that; if the program does, allow 'types'."
                yield _other_type("Output", now, then, advice)

    def _values(self, now: Tensor, then: Tensor, old: Call) -> Finding | None:
        verdict, subject = self._verdict(now, then), f"Output {now.name!r}"
        if now.digest is None and then.digest is not None and not verdict.fault:
            return Finding(Cause.SHAPE, now.name, _unreadable(subject, now))
        if verdict.fault is None:
            return None
        if other := self._holder(now, old.outputs):
            return Finding(Cause.SWAPPED, now.name, f"{subject} holds what {other.name!r} held.")
        cause = {Fault.SHAPE: Cause.SHAPE, Fault.NOT_FINITE: Cause.NOT_FINITE}.get(verdict.fault)
        detail = f"{subject}: {verdict.problem}."
        if cause is None:
            detail += f" Its error is {verdict.error:.2g}"
            is_far = verdict.error > _BEYOND_ROUNDING
            detail += ", too much for rounding alone: is it the same model?" if is_far else "."
        return Finding(cause or Cause.PRECISION, now.name, detail)

    def _verdict(self, now: Tensor, then: Tensor) -> Verdict:
        if now.shape != then.shape and min(now.shape + then.shape) >= 0:
            return Verdict(fault=Fault.SHAPE, problem=f"shape {now.shape}, not {then.shape}")
        is_same = (now.digest, now.dtype) == (then.digest, then.dtype)
        if is_same or now.digest is None or then.digest is None:
            return Verdict()
        return compare(self._new.values(now), self._old.values(then), self._tolerance)


def _pairs(new: Sequence[Tensor], old: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
    """By name, and the rest by position: each TensorRT makes up other names for unnamed ones."""
    by_name = {tensor.name: tensor for tensor in old}
    rest = iter([tensor for tensor in old if tensor.name not in _names(new)])
    return [(tensor, by_name.get(tensor.name) or next(rest)) for tensor in new]


def _names(tensors: Sequence[Tensor]) -> list[str]:
    return [tensor.name for tensor in tensors]


def _unreadable(subject: str, tensor: Tensor) -> str:
    return f"{subject} could not be read. Check that its buffer has {tensor.nbytes} bytes."


def _other_tensors(side: str, new: Sequence[Tensor], old: Sequence[Tensor]) -> Finding:
    return Finding(Cause.TENSORS, None, f"The {side} are {_names(new)}, and were {_names(old)}.")


def _other_type(side: str, now: Tensor, then: Tensor, advice: str) -> Finding:
    integers = all(tensor.numpy_dtype.kind in "iu" for tensor in (now, then))
    detail = f"{side} {now.name!r} is {now.dtype}, and was {then.dtype}. {advice}"
    return Finding(Cause.INTEGER_WIDTH if integers else Cause.TYPE, now.name, detail)
