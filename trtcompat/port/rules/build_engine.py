"""`builder.build_engine`, which became a build followed by a load."""

from __future__ import annotations

from trtcompat.port.findings import Rule
from trtcompat.port.reading.uses import Use
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import Fix
from trtcompat.port.writing.helpers import Helper

rule = Rule("TRT106", "build-engine", "`Builder.build_engine`")

BUILD_ENGINE = Helper('''
    def _build_engine(builder, network, config):
        """Build an engine and load it. Return None if the build fails."""
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            return None
        return trt.Runtime(builder.logger).deserialize_cuda_engine(plan)
''')


@rule.rewrites("Builder.build_engine")
def rewrite(use: Use, fix: Fix) -> None:
    method, call = syntax.called(use, fix)
    arguments = ", ".join([fix.quote(method.value), *syntax.all_arguments(fix, call)])
    fix.replace(call, f"{fix.helper(BUILD_ENGINE)}({arguments})")
