"""What a build has to do for the engine to be the one that the old TensorRT made."""

from __future__ import annotations

import ast
from typing import Iterator, NamedTuple

from trtcompat.catalog.releases import FIRST_WITH_INT64
from trtcompat.port.reading import api
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.tree import last_name
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix
from trtcompat.port.writing.helpers import Helper

LIBRARY_BUILD = "trtcompat.precision.build_serialized_network"

BUILD_ENGINE = Helper(
    '''
    def _build_engine(builder, network, config):
        """Build an engine and load it. Return None if the build fails."""
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            return None
        return trt.Runtime(builder.logger).deserialize_cuda_engine(plan)
    ''',
    public="build_and_load",
)

IN_OLD_ORDER = Helper('''
    def _in_old_order(network):
        """Mark the outputs in the order of their layers, which is how TensorRT 8 listed them."""
        layers = [network.get_layer(i) for i in range(network.num_layers)]
        made = [layer.get_output(i).name for layer in layers for i in range(layer.num_outputs)]
        outputs = [network.get_output(i) for i in range(network.num_outputs)]
        ordered = sorted(outputs, key=lambda tensor: made.index(tensor.name))
        if [tensor.name for tensor in ordered] != [tensor.name for tensor in outputs]:
            for tensor in outputs:
                network.unmark_output(tensor)
            for tensor in ordered:
                network.mark_output(tensor)
        return network
''')


class Needs(NamedTuple):
    """Each is the reason for it, or empty."""

    precision: str = ""
    int32_io: str = ""
    old_output_order: str = ""
    fp32_batches: str = ""


class Build(NamedTuple):
    #: The call, or the method where it is kept to be called later.
    node: ast.expr
    builder: ast.expr
    network: ast.expr | None
    config: ast.expr | None
    gives_engine: bool

    @property
    def function(self) -> ast.expr:
        return self.node.func if isinstance(self.node, ast.Call) else self.node

    @property
    def keywords(self) -> set[str | None]:
        return {given.arg for given in getattr(self.node, "keywords", ())}


def is_by_hand(module: Module) -> bool:
    """Whether the program builds its engines layer by layer, with no ONNX model."""
    facts = module.facts
    return bool(facts[Fact.BUILDS] and facts[Fact.MAKES_NETWORK] and not facts[Fact.PARSES_ONNX])


def model_changes(module: Module) -> Needs:
    """What the project's models need, unless the project is sure to be too new for that."""
    models = module.situation.models
    if module.predates_10 is False or not (models.reordered or models.widened):
        return Needs()
    if is_by_hand(module):
        return Needs()
    narrowed = models.widened and module.written_for.predates(FIRST_WITH_INT64) is not False
    return Needs(
        int32_io=f"TensorRT 8 made the int64 tensors of {models.widened} int32" if narrowed else "",
        old_output_order=models.reordered
        and f"TensorRT 8 listed the outputs of {models.reordered} in another order",
    )


def needs_of(module: Module) -> Needs:
    facts = module.facts
    needs = model_changes(module) if module.predates_10 else Needs()
    if module.predates_10 and not needs.old_output_order:
        is_unknown = module.situation.models.unknown and facts[Fact.PARSES_ONNX]
        if facts[Fact.MARKS_OUT_OF_ORDER] or (is_unknown and facts[Fact.READS_BY_POSITION]):
            reason = "TensorRT 8 listed outputs as they are computed, and not as they are marked"
            needs = needs._replace(old_output_order=reason)
    if module.lacks("BuilderFlag", "FP16") and facts[Fact.ASKS_FOR_PRECISION]:
        reason = f"A plain build does not heed {facts[Fact.ASKS_FOR_PRECISION]}"
        needs = needs._replace(precision=reason)
        if facts[Fact.CALIBRATES] and module.predates_10 is False:
            needs = needs._replace(
                fp32_batches="TensorRT 10 calibrated on FP32 for any float input"
            )
    return needs


def write(fix: Fix, build: Build, config: str = "") -> None:
    """Replace a build with one that does what is needed. `config` stands in for a missing one."""
    module, needs = fix.module, needs_of(fix.module)
    if isinstance(build.node, ast.Attribute):
        syntax.captured(fix, build.node, takes_keywords=True)
        network, config = "network", "config"
    elif build.network and (config or build.config):
        network, config = fix.quote(build.network), config or fix.quote(build.config or build.node)
    else:
        raise CannotRewriteError("Spell out the arguments first.")
    is_dynamic = module.situation.models.has_dynamic_int64_input
    if needs.int32_io and is_dynamic and module.lacks(api.TENSOR, "dtype"):
        raise CannotRewriteError("Only the shim can narrow an input with a dynamic shape.")
    if needs.precision or needs.int32_io or is_through_library(module, build.function):
        kept = build.keywords
        keywords = [
            f"{key}=True" for key in Needs._fields[1:] if getattr(needs, key) or key in kept
        ]
        arguments = ", ".join([fix.quote(build.builder), network, config, *keywords])
        function = "build_engine" if build.gives_engine else "build_serialized_network"
        code = f"{fix.library()}.precision.{function}({arguments})"
    else:
        if needs.old_output_order and not keeps_order(module, build):
            network = f"{fix.helper(IN_OLD_ORDER)}({network})"
        if build.gives_engine and _can_take_two_lines(fix, build):
            code = _plan_then_engine(fix, build, f"{network}, {config}")
        elif build.gives_engine:
            code = f"{fix.helper(BUILD_ENGINE)}({fix.quote(build.builder)}, {network}, {config})"
        else:
            code = f"{fix.quote(build.builder)}.{last_name(build.function)}({network}, {config})"
    if needs.int32_io or needs.old_output_order:
        fix.caveat = "This build keeps TensorRT 8's outputs as they were. `trtexec` would not."
    if isinstance(build.node, ast.Attribute):
        fix.replace_loosely(build.node, f"lambda network, config: {code}")
    else:
        fix.replace(build.node, code)


def _can_take_two_lines(fix: Fix, build: Build) -> bool:
    """Whether the build is the first thing that its statement does."""
    module, statement = fix.module, fix.module.tree.statement(build.node)
    is_method = isinstance(build.node, ast.Call) and build.builder in ast.walk(build.function)
    is_short = all(n.lineno == n.end_lineno for n in (build.network, build.config) if n)
    first = statement.items[0].context_expr if isinstance(statement, ast.With) else None
    is_first = build.node in (first, getattr(statement, "value", None))
    is_in_class = isinstance(module.tree.scope(statement), ast.ClassDef)
    has_room = fix.owns_line(statement) and fix.can_copy(build.builder) and not is_in_class
    return is_method and is_short and is_first and has_room


def _plan_then_engine(fix: Fix, build: Build, arguments: str) -> str:
    builder, plan = fix.copy(build.builder), fix.fresh_name("plan", "serialized_engine")
    line = f"{plan} = {builder}.build_serialized_network({arguments})"
    statement = fix.module.tree.statement(build.node)
    load = f"{fix.tensorrt()}.Runtime({builder}.logger).deserialize_cuda_engine({plan})"
    fix.insert_before(statement, line)
    # A failed build gave None, which a `with` could not take either.
    return load if isinstance(statement, ast.With) else f"None if {plan} is None else {load}"


def keeps_order(module: Module, build: Build) -> bool:
    return "old_output_order" in build.keywords or build.network in IN_OLD_ORDER.calls_in(module)


def is_through_library(module: Module, function: ast.expr) -> bool:
    return module.types.path(function) in (LIBRARY_BUILD, "trtcompat.precision.build_engine")


def builds_in(module: Module) -> Iterator[Build]:
    """The builds that the target can run, those that an earlier `port` wrote among them."""
    flow, types = module.flow, module.types
    through_helper = BUILD_ENGINE.calls_in(module)
    calls = flow.calls_named("build_serialized_network", "build_engine_with_config", "build_engine")
    for method in module.tree.all(ast.Attribute):
        is_kept = method.attr == "build_serialized_network" and not module.tree.call_of(method)
        if is_kept and api.BUILDER in types.classes(method.value) and not module.is_guarded(method):
            yield Build(method, method.value, None, None, gives_engine=False)
    for call in (*calls, *through_helper):
        if module.is_guarded(call) or BUILD_ENGINE.holds(module, call):
            continue
        if call in through_helper or is_through_library(module, call.func):
            builder, first = syntax.argument(call, 0, "builder"), 1
        elif last_name(call.func) == "build_engine":
            continue
        else:
            builder, first = getattr(call.func, "value", None), 0
            builder = builder if builder and api.BUILDER in types.classes(builder) else None
        if builder:
            network = syntax.argument(call, first, "network")
            config = syntax.argument(call, first + 1, "config")
            gives_plan = getattr(call.func, "attr", "") == "build_serialized_network"
            yield Build(call, builder, network, config, gives_engine=not gives_plan)
