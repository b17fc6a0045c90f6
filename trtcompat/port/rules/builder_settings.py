"""The settings that TensorRT 5 to 7 kept on the builder, and `build_cuda_engine`.

They move together to a new builder config, or not at all: the shim's `build_cuda_engine` cannot
see a config, nor a config the settings that the shim keeps.
"""

from __future__ import annotations

import ast

from trtcompat.port.findings import Rule
from trtcompat.port.reading.tree import FUNCTIONS, literal
from trtcompat.port.reading.uses import Use
from trtcompat.port.rules import _builds, _precision, workspace
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule("TRT107", "builder-settings", "A setting on the builder, or `build_cuda_engine`")

_FLAGS = {
    "fp16_mode": "FP16",
    "int8_mode": "INT8",
    "strict_type_constraints": "PREFER_PRECISION_CONSTRAINTS",
    "refittable": "REFIT",
    "debug_sync": "DEBUG",
}
_PROPERTIES = {
    "int8_calibrator": "int8_calibrator",
    "average_find_iterations": "avg_timing_iterations",
}
#: With the name of each in `trtcompat.precision`, which always keeps to a layer's type.
_WEAK_TYPING = {
    "fp16_mode": "fp16",
    "int8_mode": "int8",
    "int8_calibrator": "int8_calibrator",
    "strict_type_constraints": None,
}
_BUILD = "build_cuda_engine"
_NAMES = [
    f"Builder.{name}"
    for name in (*_FLAGS, *_PROPERTIES, "max_workspace_size", "min_find_iterations", _BUILD)
]


@rule.rewrites(*_NAMES)
def rewrite(use: Use, fix: Fix) -> None:
    family = fix.module.uses_of(*_NAMES)
    if _had_no_effect(use, fix, family):
        syntax.drop_assignment(use, fix)
        fix.caveat = "It is dropped: a build that was given a config never read it."
        return
    for relative in family:
        moved = fix if relative is use else Fix(fix.module, relative.node)
        _move(relative, moved, family)
        moved.require_on_oldest()
        fix.yields_to_shim |= moved.yields_to_shim


def _had_no_effect(use: Use, fix: Fix, family: list[Use]) -> bool:
    """Whether the settings are only assigned, on a builder that is seen to build with a config."""
    flow = fix.module.flow
    builds = flow.calls_named("build_engine", "build_serialized_network")
    builders = {flow.place(getattr(call.func, "value", call)) for call in builds}
    is_only_assigned = all(map(syntax.is_assigned, family))
    return is_only_assigned and flow.place(syntax.attribute(use).value) in builders


def _move(use: Use, fix: Fix, family: list[Use]) -> None:
    name = use.change.name
    config = _config_for(use, fix, family)
    if name == _BUILD:
        method, call = syntax.called(use, fix)
        network = syntax.required(call, 0, "network")
        _builds.write(fix, _builds.Build(call, method.value, network, None, True), config)
    elif name in _WEAK_TYPING and fix.module.lacks("BuilderFlag", "FP16"):
        _move_precision(use, fix, config)
    elif name in _PROPERTIES:
        fix.replace(use.node, f"{config}.{_PROPERTIES[name]}")
    elif name == "min_find_iterations":
        syntax.drop_assignment(use, fix)
    elif name == "max_workspace_size":
        statement = syntax.assignment(use, fix)
        fix.replace(statement, workspace.set_limit(fix, config, statement.value))
    else:
        _move_flag(use, fix, config, f"{fix.tensorrt()}.BuilderFlag.{_FLAGS[name]}")


def _move_precision(use: Use, fix: Fix, config: str) -> None:
    request = _WEAK_TYPING[use.change.name]
    if request:
        fix.replace(use.node, f"{_precision.of(fix, config)}.{request}")
    else:
        syntax.drop_assignment(use, fix)


def _move_flag(use: Use, fix: Fix, config: str, flag: str) -> None:
    if not syntax.is_assigned(use):
        fix.replace(use.node, f"{config}.get_flag({flag})")
        return
    statement = syntax.assignment(use, fix)
    on, off = f"{config}.set_flag({flag})", f"{config}.clear_flag({flag})"
    if isinstance(statement.value, ast.Constant):
        fix.replace(statement, on if literal(statement.value) else off)
        return
    lines = [f"if {syntax.standalone(fix, statement.value)}:", f"\t{on}"]
    if _may_be_set_already(use, fix):
        lines += ["else:", f"\t{off}"]
    fix.replace_with_lines(statement, *lines)


def _may_be_set_already(use: Use, fix: Fix) -> bool:
    """Whether one builder may see a setting assigned twice, so that False has to clear it."""
    if sum(map(syntax.is_assigned, fix.module.uses_of(use.name))) > 1:
        return True
    tree = fix.module.tree
    made = _creation(syntax.attribute(use).value, fix)
    shared = {parent for _, parent in tree.ancestors(made)}
    return any(
        isinstance(parent, (ast.For, ast.While, *FUNCTIONS)) and parent not in shared
        for _, parent in tree.ancestors(use.node)
    )


def _config_for(use: Use, fix: Fix, family: list[Use]) -> str:
    """Create a config right after the builder, and return its name."""
    tree = fix.module.tree
    builder = syntax.attribute(use).value
    made = _creation(builder, fix)
    builds = [syntax.attribute(other).value for other in family if other.change.name == _BUILD]
    if not any(_creation(other, fix) is made for other in builds):
        raise CannotRewriteError("No `build_cuda_engine` on this builder is in sight.")
    statement = tree.statement(made)
    siblings = tree.block(statement)
    after = (
        statement.body
        if isinstance(statement, ast.With)
        else siblings[siblings.index(statement) + 1 :]
    )
    if not after:
        raise CannotRewriteError("The builder is made in a branch.")
    name = fix.copy(builder)
    config = fix.fresh_name(
        *(("config", "builder_config") if name == "builder" else (f"{name}_config",))
    )
    fix.insert_above_comments(after[0], f"{config} = {name}.create_builder_config()")
    return config


def _creation(builder: ast.expr, fix: Fix) -> ast.AST:
    """The one target, in this function or at the top of the module, that holds the builder."""
    flow = fix.module.flow
    definitions = flow.definitions(builder) if isinstance(builder, ast.Name) else []
    value = flow.assigned(definitions[0]) if len(definitions) == 1 else None
    if not isinstance(value, ast.Call) or fix.module.types.path(value.func) != "tensorrt.Builder":
        raise CannotRewriteError("The builder comes from elsewhere, so a config cannot follow it.")
    return definitions[0]
