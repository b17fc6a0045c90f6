"""A build that still exists, but no longer makes the engine that it did."""

from __future__ import annotations

import functools
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.rules import _builds, _precision
from trtcompat.port.rules._builds import LIBRARY_BUILD, Build

rule = Rule("TRT207", "plain-build", "A build that has to keep a precision, a type or an order")

_OLD_BUILDS = ("Builder.build_engine", "Builder.build_cuda_engine")
_HELP = f"Build with `{LIBRARY_BUILD}`."
_ORDER_HELP = "Mark them in that order before the build."
_PRECISIONS = ("fp16", "bf16", "int8")
_POLYGRAPHY_HELP = f"Ask `trtcompat.precision.of(config)` for it, and build with `{LIBRARY_BUILD}`."


@rule.tells
def tell(module: Module) -> None:
    facts = module.facts
    if module.uses_of("Builder.create_network"):
        facts.tell(Fact.MAKES_NETWORK, "create_network")
    if module.flow.calls_named("OnnxParser"):
        facts.tell(Fact.PARSES_ONNX, "OnnxParser")
    if module.uses_of(*_OLD_BUILDS) or any(_builds.builds_in(module)):
        facts.tell(Fact.BUILDS, "a build")
        if any(_builds.model_changes(module)):
            facts.tell(Fact.KEEPS_MODELS, "a build")
    if module.uses_of("IBuilderConfig.int8_calibrator"):
        facts.tell(Fact.CALIBRATES, "int8_calibrator")
    request = _precision.request_in(module)
    if request:
        facts.tell(Fact.ASKS_FOR_PRECISION, f"`{request}`")


@rule.inspects
def builds(module: Module) -> Iterator[Finding]:
    if not module.uses_tensorrt:
        return
    old = [call.func for call in module.calls_of(*_OLD_BUILDS)]
    pending = bool(old)
    for build in _builds.builds_in(module):
        reason = next(_unmet(module, build, _builds.needs_of(module)), "")
        if reason:
            is_order = reason == _builds.needs_of(module).old_output_order
            write = functools.partial(_builds.write, build=build)
            help = _ORDER_HELP if is_order else _HELP
            finding = rule.fixable(module, build.function, reason, help, write, Remedy.SHIM)
            finding.subject = "" if finding.fix else "the build"
            pending = True
            yield finding
        if module.predates_10 is None:
            reason = next(_unmet(module, build, _builds.model_changes(module)), "")
            yield from [rule.asks_version(module, build.function, reason)] if reason else []
    if pending and not module.situation.is_given:
        module.facts.tell(Fact.BUILD_IS_LEFT_OUT, module.file_name)


@rule.inspects
def waiting_requests(module: Module) -> Iterator[Finding]:
    requests = _precision.ported_requests(module)
    if requests and module.facts[Fact.BUILD_IS_LEFT_OUT]:
        message = f"The build in {module.facts[Fact.BUILD_IS_LEFT_OUT]} does not heed this yet"
        yield rule.found(requests[0], message, "Port that file too.", Remedy.REVIEW)


@rule.inspects
def polygraphy_requests(module: Module) -> Iterator[Finding]:
    """It sets the flags on the program's behalf."""
    for call in module.flow.calls_named("CreateConfig", "create_config"):
        is_polygraphy = module.types.path(call.func).startswith("polygraphy.")
        if is_polygraphy and module.lacks("BuilderFlag", "FP16") and not module.is_guarded(call):
            for keyword in call.keywords:
                if keyword.arg in _PRECISIONS and module.constants.get(keyword.value) is not False:
                    message = f"Polygraphy's `{keyword.arg}` sets a flag that TensorRT 11 removed"
                    yield rule.found(keyword.value, message, _POLYGRAPHY_HELP, Remedy.PERSON)


def _unmet(module: Module, build: Build, needs: _builds.Needs) -> Iterator[str]:
    if needs.precision and not _builds.is_through_library(module, build.function):
        yield needs.precision
    if needs.int32_io and "int32_io" not in build.keywords:
        yield needs.int32_io
    if needs.old_output_order and not _builds.keeps_order(module, build):
        yield needs.old_output_order
