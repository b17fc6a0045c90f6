"""Run the rules on one module, and settle what `port` is to do about their findings."""

from __future__ import annotations

import ast
import dataclasses
import functools
from typing import Iterator, Sequence

from trtcompat import catalog
from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS
from trtcompat.port import counterparts, rules
from trtcompat.port.findings import Finding, Remedy
from trtcompat.port.reading import comments
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.uses import Use
from trtcompat.port.results import Verdict
from trtcompat.port.rules import implicit_batch, removed_name
from trtcompat.port.settings import Settings
from trtcompat.port.writing import placement
from trtcompat.port.writing.edits import Edit
from trtcompat.port.writing.fix import Fix
from trtcompat.port.writing.rewrite import Rewritten, rewrite

_MARKER_HELP = "Then remove this marker."
#: Every network of the versions before this one was implicit-batch.
_FIRST_WITH_EXPLICIT_BATCH = 6


class Analysis:
    def __init__(self, module: Module, settings: Settings, *, is_original: bool) -> None:
        self.module = module
        self._is_original = is_original
        self._settings = settings
        calls = module.flow.calls_named("install")
        installs = [call for call in calls if module.types.path(call.func) == "trtcompat.install"]
        if any(module.tree.statement(call) in module.tree.root.body for call in installs):
            module.facts.tell(Fact.INSTALLS, module.file_name)
        self.installs = bool(installs)
        found = self._settle([finding for finding in self._run_rules() if self._is_wanted(finding)])
        causes = [finding.node for finding in found if finding.remedy is Remedy.SHIM]
        self.has_shim = self.installs or self._imports_shim(causes)
        self.uses_shim = self.has_shim or bool(causes)
        found = self._with_markers(self._under_shim(found) if self.uses_shim else found)
        self.findings = sorted(filter(self._is_shown, found), key=self.span)
        self.verdict = self._verdict(found)
        called = {helper for finding in found if finding.fix for helper in finding.fix.helpers}
        module.facts.helpers.update(h.public_name for h in called if not h.is_in(module))

    def span(self, finding: Finding) -> tuple[int, int]:
        return finding.span or self.module.name_span(finding.node)

    def ported(self, code: str, tidying: Sequence[Fix] = ()) -> Rewritten:
        """The module's text, or one with the same offsets, with everything fixable fixed."""
        fixes = [finding.fix for finding in self.findings if finding.fix]
        additions = list(self._additions())
        if self.is_waiting:
            return Rewritten(code, [])
        return rewrite(self.module, code, fixes if fixes or additions else tidying, additions)

    @property
    def is_waiting(self) -> bool:
        """Whether there is something to write, which depends on a version that is not known."""
        has_work = any(finding.fix for finding in self.findings) or any(self._additions())
        return has_work and bool(self.module.facts[Fact.UNDECIDED])

    @functools.cached_property
    def install_line(self) -> str | None:
        """The line that `port` has to add, if any."""
        causes = [finding for finding in self.findings if finding.remedy is Remedy.SHIM]
        if self.has_shim or not causes:
            return None
        own = [finding for finding in causes if not finding.is_held]
        causes = [finding for finding in own if finding.holds_file] or own
        facts = self.module.facts
        names = list(dict.fromkeys(map(_cause, causes)))
        names = names or [facts[Fact.HOLDS] or facts[Fact.USES_SHIM]]
        why = ", ".join(names[:2]) + (" and more" if names[2:] else "")
        arguments = f"written_for={self.module.written_for.major}"
        orders = [list(order) for finding in causes for order in finding.binding_orders]
        if orders:
            arguments += f", binding_order={orders if orders[1:] else orders[0]!a}"
        return f"trtcompat.install({arguments})  # for {why}"

    def _additions(self) -> Iterator[Edit]:
        if self.install_line:
            causes = [finding.node for finding in self.findings if finding.remedy is Remedy.SHIM]
            yield from placement.install(self.module, self.install_line, causes)
        for found in self.findings:
            if found.is_marked and found.remedy is Remedy.REVIEW:
                said = found.rule.code, found.message, found.help
                yield placement.marker(self.module, found.node, *said)

    def _run_rules(self) -> list[Finding]:
        module = self.module
        enabled = rules.enabled(self._settings.memory)
        for rule in enabled:
            for tell in rule.tellers:
                tell(module)
        findings = [self._judge(use) for use in module.uses if module.is_gone(use.change)]
        findings += [f for rule in enabled for inspect in rule.inspectors for f in inspect(module)]
        return findings

    def _judge(self, use: Use) -> Finding:
        module, change = self.module, use.change
        rule = rules.responsible_for(use.name)
        finding = rule.found(use.node, change.summary, change.cure, Remedy.SHIM)
        is_guarded = module.is_guarded(use.node)
        if is_guarded and module.is_guarded(use.node, as_meant=False):
            if counterparts.is_missing(module, use):
                finding.help += counterparts.ADVICE
                finding.remedy = Remedy.REVIEW
            else:
                finding.remedy, finding.is_guarded = Remedy.HANDLED, True
        elif is_guarded:
            finding.help = "The version test above it is meant to skip this, and will once fixed."
            finding.remedy, finding.fix = Remedy.PORT, Fix(module, use.node)
        elif use.guessed:
            finding.help += removed_name.ADVICE_ON_A_GUESS
            finding.remedy = Remedy.PERSON
        elif change.fidelity is catalog.Fidelity.IMPOSSIBLE:
            finding.remedy = Remedy.PERSON
        elif use.mixed:
            finding.help += " The object is not always TensorRT's, so `port` leaves it."
        elif use.name in rule.rewriters:
            write = functools.partial(rule.rewriters[use.name], use)
            finding = rule.fixable(
                module, use.node, change.summary, change.cure, write, Remedy.SHIM
            )
        finding.subject = use.name
        is_implicit = change.gone_in < _FIRST_WITH_EXPLICIT_BATCH
        finding.holds_file |= is_implicit and finding.remedy is Remedy.SHIM
        return finding

    def _settle(self, findings: list[Finding]) -> list[Finding]:
        """Take back the fixes that would rob the shim of something it relies on."""
        facts = self.module.facts
        for finding in findings:
            if finding.remedy is Remedy.SHIM:
                facts.tell(Fact.USES_SHIM, _cause(finding))
                if finding.holds_file:
                    facts.tell(Fact.HOLDS, _cause(finding))
            elif finding.needs_version:
                facts.tell(Fact.UNDECIDED, _cause(finding))
        # An `install` that an earlier pass added for another file must not outlast its need.
        if self.installs and self._is_original:
            facts.tell(Fact.USES_SHIM, "`trtcompat.install`")
        # While an old name remains, a second run would take `create_network(0)` for implicit batch.
        fixed = {finding.node for finding in findings if finding.fix}
        stays_old = any(_is_old(use) and use.node not in fixed for use in self.module.live_uses)
        stays_old = stays_old and implicit_batch.may_be_by_hand(self.module)
        for finding in findings if stays_old else ():
            if finding.fix and finding.fix.changes_meaning_under_shim and finding.subject:
                facts.tell(Fact.USES_SHIM, finding.subject)
        return [self._settled(finding, stays_old) for finding in findings]

    def _settled(self, finding: Finding, stays_old: bool) -> Finding:
        facts, fix = self.module.facts, finding.fix
        if fix is None:
            return finding
        if finding.rule.about_api and facts[Fact.HOLDS]:
            return _held(finding, f"It stays, since the shim needs it for {facts[Fact.HOLDS]}.")
        if fix.yields_to_shim and facts[Fact.USES_SHIM]:
            return _held(finding, f"The shim does it, being there for {facts[Fact.USES_SHIM]}.")
        if fix.changes_meaning_under_shim and (stays_old or facts[Fact.USES_SHIM]):
            finding = _held(finding, "It stays, since the shim reads it.")
            if not finding.subject:  # No removed name, so it runs as it is.
                finding.remedy = Remedy.HANDLED
        return finding

    def _imports_shim(self, causes: list[ast.AST]) -> bool:
        """Whether another file's `install` is sure to come in time. For an import it may not."""
        is_early = any(isinstance(node, (ast.alias, ast.Import, ast.ImportFrom)) for node in causes)
        return bool(causes and not is_early and self.module.facts[Fact.IMPORTS_SHIM])

    def _under_shim(self, findings: list[Finding]) -> list[Finding]:
        """What the shim sees to: once it is installed, or as soon as it is going to be."""
        module = self.module
        for finding in findings:
            # The shim keeps the old order only in the plans that it builds.
            is_kept = finding.is_kept_by_shim and (self.installs or _builds_all_plans(module))
            if is_kept or (finding.remedy is Remedy.SHIM and self.has_shim):
                finding.remedy = Remedy.HANDLED
        cause = next((finding for finding in findings if finding.remedy is Remedy.SHIM), None)
        may_matter = module.predates_10 is None and any(module.situation.models)
        if cause and may_matter and module.facts[Fact.PARSES_ONNX]:
            message = "The shim has to know whether to keep TensorRT 8's output order and types"
            question = module.written_for.question
            findings.append(cause.rule.found(cause.node, message, question, Remedy.PERSON))
            module.facts.tell(Fact.UNDECIDED, _cause(cause))
        return findings

    def _with_markers(self, findings: list[Finding]) -> list[Finding]:
        """A marker stands for the findings of its rule, which would otherwise get another."""
        markers = [
            Finding(
                rule,
                self.module.tree.root,
                message,
                f"{help} {_MARKER_HELP}",
                Remedy.REVIEW,
                span=span,
            )
            for span, code, message, help in comments.markers(self.module.text)
            for rule in rules.all_rules()
            if rule.code == code
        ]
        marked = {marker.rule for marker in markers}
        findings = [
            f for f in findings if not ((f.is_marked or f.needs_version) and f.rule in marked)
        ]
        return findings + list(filter(self._is_wanted, markers))

    def _verdict(self, findings: list[Finding]) -> Verdict | None:
        remedies = {finding.remedy for finding in findings}
        if remedies & {Remedy.PERSON, Remedy.REVIEW}:
            return Verdict.PERSON
        if Remedy.SHIM in remedies or (self.has_shim and Remedy.HANDLED in remedies):
            return Verdict.SHIM
        if Remedy.PORT in remedies:
            return Verdict.PORTABLE
        return Verdict.FINE if self.module.uses_tensorrt else None

    def _is_shown(self, finding: Finding) -> bool:
        if finding.remedy is not Remedy.HANDLED or self._settings.show_handled:
            return True
        return finding.is_guarded and self._settings.show_guarded

    def _is_wanted(self, finding: Finding) -> bool:
        return not self.module.is_ignored(finding.node, finding.rule.labels)


def _builds_all_plans(module: Module) -> bool:
    return bool(module.facts[Fact.BUILDS]) and not module.situation.trtexec_user


def _is_old(use: Use) -> bool:
    change = use.change
    return change.kind is not catalog.Kind.CHANGED and change.gone_in <= FIRST_WITHOUT_BINDINGS


def _held(finding: Finding, why: str) -> Finding:
    help = f"{finding.help} {why}"
    return dataclasses.replace(finding, help=help, remedy=Remedy.SHIM, fix=None, is_held=True)


def _cause(finding: Finding) -> str:
    return finding.subject or finding.rule.name.replace("-", " ")
