"""Run the rules on one module, and settle what `port` is to do about their findings."""

from __future__ import annotations

import dataclasses
import functools
import re

from trtcompat import catalog
from trtcompat.port import counterparts, era, rules
from trtcompat.port.findings import Finding, Remedy
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.uses import Use
from trtcompat.port.results import Verdict
from trtcompat.port.rules import removed_name
from trtcompat.port.settings import Settings
from trtcompat.port.writing.fix import Fix
from trtcompat.port.writing.rewrite import rewrite

_SUPPRESSION = re.compile(
    r"#\s*(?:trtcompat:\s*ignore(?:\[(?P<some>[^\]]*)\]|(?![\w\[-]))|noqa:(?P<noqa>[\w\s,]+))"
)


class Analysis:
    def __init__(self, module: Module, settings: Settings) -> None:
        self.module = module
        self._settings = settings
        self.has_shim = any(
            module.types.path(call.func) == "trtcompat.install"
            for call in module.flow.calls_named("install")
        )
        found = [finding for finding in self._run_rules() if self._is_wanted(finding)]
        found = self._settle(found)
        self.uses_shim = self.has_shim or any(f.remedy is Remedy.SHIM for f in found)
        for finding in found if self.has_shim else ():
            if finding.remedy is Remedy.SHIM or (
                finding.remedy is Remedy.REVIEW and module.predates_10
            ):
                finding.remedy = Remedy.HANDLED
        shown = filter(self._is_shown, found)
        self.findings = sorted(shown, key=lambda finding: module.name_span(finding.node))
        self.verdict = self._verdict(found)

    @property
    def depends_on_shim(self) -> bool:
        """Whether a fix would be wrong if another file of the project installed the shim."""
        return any(f.fix and f.fix.changes_meaning_under_shim for f in self.findings)

    def ported(self, code: str) -> str:
        """The module's text, or one with the same offsets, with everything fixable fixed."""
        fixes = [finding.fix for finding in self.findings if finding.fix]
        return rewrite(self.module, code, fixes, self.install_line)

    @functools.cached_property
    def install_line(self) -> str | None:
        """The line that `port` has to add, if any."""
        causes = [finding for finding in self.findings if finding.remedy is Remedy.SHIM]
        if self.has_shim or not causes:
            return None
        causes = [finding for finding in causes if not finding.is_held] or causes
        causes = [finding for finding in causes if finding.holds_file] or causes
        names = list(dict.fromkeys(_cause(finding) for finding in causes))
        why = ", ".join(names[:2]) + (" and more" if names[2:] else "")
        return f"trtcompat.install(written_for={era.written_for(self.module) or 8})  # for {why}"

    def _run_rules(self) -> list[Finding]:
        module = self.module
        findings = [
            self._judge(use)
            for use in module.uses
            if use.change.kind is not catalog.Kind.CHANGED and use.change.gone_in <= module.target
        ]
        for rule in rules.enabled(self._settings.memory):
            findings += [finding for inspect in rule.inspectors for finding in inspect(module)]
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
        elif change.fit is catalog.Fit.IMPOSSIBLE:
            finding.remedy = Remedy.PERSON
        elif use.mixed:
            finding.help += " The object is not always TensorRT's, so `port` leaves it."
        elif use.name in rule.rewriters:
            write = functools.partial(rule.rewriters[use.name], use)
            finding = rule.fixable(
                module, use.node, change.summary, change.cure, write, Remedy.SHIM
            )
        finding.subject = use.name
        # Every network of TensorRT 3 and 4 was implicit-batch.
        finding.holds_file |= change.gone_in < 8 and finding.remedy is Remedy.SHIM
        return finding

    def _settle(self, findings: list[Finding]) -> list[Finding]:
        """Take back the fixes that would rob the shim of something it relies on."""
        causes = [finding for finding in findings if finding.remedy is Remedy.SHIM]
        holder = next((finding for finding in causes if finding.holds_file), None)
        # While an old name remains, the file reads as an old one, to the shim and to a second run.
        fixed = {finding.node for finding in findings if finding.fix}
        stays_old = any(_is_old(use) and use.node not in fixed for use in self.module.live_uses)
        shimmed = self.has_shim or bool(causes) or stays_old or self._settings.shim_nearby
        settled = []
        for finding in findings:
            if finding.fix and finding.rule.about_api and holder:
                finding = _held(finding, f"It stays, since the shim needs it for {_cause(holder)}.")
            elif finding.fix and finding.fix.changes_meaning_under_shim and shimmed:
                finding = _held(finding, "It stays, since the shim reads it.")
                if not finding.subject:  # No removed name, so it runs as it is.
                    finding.remedy = Remedy.HANDLED
            settled.append(finding)
        return settled

    def _verdict(self, findings: list[Finding]) -> Verdict | None:
        remedies = {finding.remedy for finding in findings}
        if Remedy.PERSON in remedies:
            return Verdict.PERSON
        if Remedy.SHIM in remedies or (self.has_shim and Remedy.HANDLED in remedies):
            return Verdict.SHIM
        if Remedy.PORT in remedies:
            return Verdict.PORTABLE
        if Remedy.REVIEW in remedies:
            return Verdict.PERSON
        return Verdict.FINE if self.module.uses_tensorrt else None

    def _is_shown(self, finding: Finding) -> bool:
        if finding.remedy is not Remedy.HANDLED or self._settings.show_handled:
            return True
        return finding.is_guarded and self._settings.show_guarded

    def _is_wanted(self, finding: Finding) -> bool:
        labels = {finding.rule.code, finding.rule.name}
        if labels & self._settings.ignore:
            return False
        if not self._suppressions:
            return True
        statement = self.module.tree.statement(finding.node)
        lines = {self.module.text.line_number(self.module.name_span(finding.node).start)}
        if not hasattr(statement, "body"):
            lines |= {statement.lineno, statement.end_lineno or 0}
        return not any(self._suppressions.get(line, set()) & {"*", *labels} for line in lines)

    @functools.cached_property
    def _suppressions(self) -> dict[int, set[str]]:
        """By line, the codes and rule names that a comment turns off. `*` stands for all."""
        text = self.module.text
        found: dict[int, set[str]] = {}
        if "trtcompat:" in text.code or re.search(r"noqa:.*TRT", text.code):
            for offset, comment in text.comments:
                for match in _SUPPRESSION.finditer(comment):
                    labels = re.findall(r"[\w*-]+", match["some"] or match["noqa"] or "*")
                    found.setdefault(text.line_number(offset), set()).update(labels)
        return found


def _is_old(use: Use) -> bool:
    return use.change.kind is not catalog.Kind.CHANGED and use.change.gone_in <= 10


def _held(finding: Finding, why: str) -> Finding:
    help = f"{finding.help} {why}"
    return dataclasses.replace(finding, help=help, remedy=Remedy.SHIM, fix=None, is_held=True)


def _cause(finding: Finding) -> str:
    return finding.subject or finding.rule.name.replace("-", " ")
