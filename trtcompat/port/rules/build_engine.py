"""`builder.build_engine`, which became a build followed by a load."""

from __future__ import annotations

from trtcompat.port.findings import Rule
from trtcompat.port.reading.uses import Use
from trtcompat.port.rules import _builds
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import Fix

rule = Rule("TRT106", "build-engine", "`Builder.build_engine`")


@rule.rewrites("Builder.build_engine")
def rewrite(use: Use, fix: Fix) -> None:
    method = syntax.member(use, fix)
    call = fix.module.tree.call_of(method)
    if call is None:
        _builds.write(fix, _builds.Build(method, method.value, None, None, gives_engine=True))
        return
    if syntax.unpacks(call) and not any(_builds.needs_of(fix.module)):
        syntax.to_function(fix, method, call, fix.helper(_builds.BUILD_ENGINE))
        return
    network, config = syntax.argument(call, 0, "network"), syntax.argument(call, 1, "config")
    _builds.write(fix, _builds.Build(call, method.value, network, config, gives_engine=True))
