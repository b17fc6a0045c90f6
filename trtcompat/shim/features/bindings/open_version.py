"""Stopping a program whose version is not certain, where the version would change its answer."""

from __future__ import annotations

import re

from trtcompat.backends.native import Network
from trtcompat.builder import io_record
from trtcompat.builder.editor import NetworkEditor
from trtcompat.catalog.releases import FIRST_WITH_INT64, FIRST_WITHOUT_BINDINGS
from trtcompat.errors import SetupError
from trtcompat.shim import eras
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings.plan_facts import PlanFacts
from trtcompat.shim.messages import say_once
from trtcompat.written_for import HOW_TO_SAY, Decision, source_of

_INT32 = re.compile(rb"int32|\.int\(\)|torch\.int\b|\.intc\b")
_INT64 = re.compile(rb"int64|\.long\b")
_KEYS_BY_NAME = re.compile(
    rb"\[\w*(name|binding|tensor)\w*\]\s*=[^=]|\{\s*\w*name\w*\s*:|dict\(zip"
)


def is_open(written_for: Decision | None) -> bool:
    """Whether the program may be from before or after TensorRT changed widths and order."""
    return written_for is not None and written_for.predates(FIRST_WITHOUT_BINDINGS) is None


def check_build(shim: Shim, network: Network) -> None:
    """A program that only builds has the plan for its answer. Others are checked as they run it."""
    written_for = shim.state.scope.caller_written_for()
    if written_for is None or not is_open(written_for) or not eras.has_bindings(written_for.major):
        return
    with NetworkEditor(shim.library, network) as editor:
        record = io_record.describe(editor, narrows=True)
    differences = [_widths(list(record.narrowed))] if record.narrowed else []
    differences += [_orders(record)] if record.old != record.declared else []
    if differences and b"create_execution_context" in _source(shim):
        differences = []
    if shim.records.networks.of(network).implicit:
        differences.append("Without flags, create_network gave an implicit batch only before 10.")
    if differences:
        raise SetupError(
            f"The engine was not built. {' '.join(differences)} {written_for.question}"
        )


def check_call(shim: Shim, facts: PlanFacts, *, takes_list: bool) -> None:
    written_for = facts.written_for
    if facts.is_checked or written_for is None:
        return
    if not is_open(written_for):
        check_spelling(shim, facts, may_be_misjudged=written_for.is_inferred)
        return
    doubts = [_doubt_about_order(shim, facts, _source(shim), takes_list)]
    if written_for.predates(FIRST_WITH_INT64) is None:
        doubts.append(_doubt_about_widths(shim, facts))
    if any(doubts):
        said = " ".join(filter(None, doubts))
        raise SetupError(f"The engine did not run. {said} {written_for.question}")
    facts.is_checked = True


def check_spelling(shim: Shim, facts: PlanFacts, *, may_be_misjudged: bool) -> None:
    """A raised pin or a leftover file may give a version that the script's own buffers belie."""
    written_for = facts.written_for
    if facts.is_checked or written_for is None or is_open(written_for):
        return
    blind = [tensor for tensor in facts.of_either_width if tensor not in facts.typed]
    if blind and spells_only_the_other_width(shim, facts):
        given, other = ("int32", "int64") if _gets_int32(facts) else ("int64", "int32")
        said = (
            f"As a script for TensorRT {written_for}, it gets {blind} as {given}, but it names "
            f"only {other} and does not ask for their types. {_widths(blind)}{_rebuild(facts)}"
        )
        if may_be_misjudged:
            raise SetupError(f"The engine did not run. {said} Give its version {HOW_TO_SAY}")
        say_once(said)
    facts.is_checked = True


def spells_only_the_other_width(shim: Shim, facts: PlanFacts) -> bool:
    given, other = (_INT32, _INT64) if _gets_int32(facts) else (_INT64, _INT32)
    source = _source(shim)
    return bool(other.search(source)) and not given.search(source)


def _gets_int32(facts: PlanFacts) -> bool:
    is_old = facts.written_for is not None and eras.lacks_int64(facts.written_for.major)
    return is_old or bool(facts.narrowed)


def _rebuild(facts: PlanFacts) -> str:
    return " This plan was built with int32, so for 10 build it again." if facts.narrowed else ""


def _doubt_about_widths(shim: Shim, facts: PlanFacts) -> str:
    # Some scripts ask for a type only to print it.
    known = () if spells_only_the_other_width(shim, facts) else facts.typed
    blind = [tensor for tensor in facts.of_either_width if tensor not in known]
    if not blind:
        return ""
    return f"{_widths(blind)} The script does not follow get_tensor_dtype.{_rebuild(facts)}"


def _doubt_about_order(shim: Shim, facts: PlanFacts, source: bytes, takes_list: bool) -> str:
    record = facts.record
    if shim.state.binding_orders:
        return ""
    if record is None:
        is_blind = takes_list and facts.old_order is None and facts.unplaced_outputs
        said = f"The script binds {facts.outputs} by position, and TensorRT 10 changed their order."
        return said if is_blind else ""
    if record.old == record.declared:
        return ""
    unnamed = [name for name in facts.outputs if not _quotes(source, name)]
    goes_by_name = len(unnamed) < 2 or _KEYS_BY_NAME.search(source)
    is_listed = not facts.placed.isdisjoint(facts.outputs)
    if (takes_list and facts.unplaced_outputs) or (is_listed and not goes_by_name):
        return f"{_orders(record)} The script takes them by position."
    return ""


def _widths(tensors: list[str]) -> str:
    return f"The tensors {tensors} are int32 on TensorRT 8, and int64 on later versions."


def _orders(record: io_record.IoRecord) -> str:
    return f"TensorRT 8 lists the tensors as {list(record.old)}, and 10 as {list(record.declared)}."


def _quotes(source: bytes, name: str) -> bool:
    return any(f"{quote}{name}{quote}".encode() in source for quote in "\"'")


def _source(shim: Shim) -> bytes:
    return b"\n".join(map(source_of, shim.state.scope.covered_files()))
