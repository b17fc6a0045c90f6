"""The notes on each loaded plan, and the patches that it turns out to need."""

from __future__ import annotations

from trtcompat.backends.native import Context, Engine
from trtcompat.shim import eras
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings import open_version
from trtcompat.shim.features.bindings.int32 import Int32Buffers
from trtcompat.shim.features.bindings.plan_facts import PlanFacts
from trtcompat.written_for import Decision

#: For `State.needs`: the calls that describe a tensor, and those that bind and run it by name.
QUERIES, ADDRESSES = "queries", "addresses"


def facts_of(shim: Shim, engine: Engine, loaded_by: Decision | None = None) -> PlanFacts:
    record = shim.records.engines.of(engine)
    if record.facts is None:
        record.facts = PlanFacts(shim.library, engine, loaded_by)
        shim.state.needs |= _needs(shim, record.facts)
        shim.state.refresh()
    return record.facts


def _needs(shim: Shim, facts: PlanFacts) -> set[str]:
    is_open = open_version.is_open(facts.written_for)
    if facts.int64 and (is_open or eras.lacks_int64(shim.oldest)):
        return {QUERIES, ADDRESSES}
    if facts.written_for is None:  # its record is not read unless old code gets hold of it
        return {QUERIES} if len(facts.outputs) > 1 and eras.has_bindings(shim.oldest) else set()
    may_be_misjudged = facts.written_for.is_inferred and bool(facts.of_either_width)
    if may_be_misjudged and open_version.spells_only_the_other_width(shim, facts):
        return {QUERIES, ADDRESSES}
    record = facts.record if is_open else None
    if record is not None and (record.narrowed or record.old != record.declared):
        return {QUERIES, ADDRESSES}
    may_go_by_position = is_open or eras.has_bindings(facts.written_for.major)
    is_reordered = may_go_by_position and facts.old_order != facts.tensors
    return {QUERIES} if is_reordered else set()


def version_for(shim: Shim, facts: PlanFacts) -> Decision | None:
    """That of the code that loaded the plan. If a library did, each caller has its own."""
    return facts.written_for or shim.state.scope.caller_written_for()


def sees_int32(shim: Shim, facts: PlanFacts) -> bool:
    written_for = version_for(shim, facts)
    return written_for is not None and eras.lacks_int64(written_for.major)


def int32_buffers_of(shim: Shim, context: Context) -> Int32Buffers:
    record = shim.records.contexts.of(context)
    if record.int32 is None:
        facts = facts_of(shim, shim.unpatched(context).engine)
        record.int32 = Int32Buffers(shim.library, context, facts)
    return record.int32
