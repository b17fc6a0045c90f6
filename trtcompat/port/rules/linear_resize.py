"""A linear resize that is given no coordinate transformation, and so sampled at half pixels."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import last_name, literal, start
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule("TRT209", "linear-resize", "A linear resize with the default coordinates")

_MESSAGE = "A linear resize sampled at half pixels by default before TensorRT 10"
_HELP = "Set its `coordinate_transformation` to `HALF_PIXEL`."
#: Once any of these was assigned, TensorRT 8.5.3 computed what all three say.
_ENDS_THE_DEFAULT = ("coordinate_transformation", "selector_for_single_pixel", "nearest_rounding")


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    if "resize_mode" not in module.text.code or module.predates_10 is False:
        return
    for node in module.tree.all(ast.Attribute) if module.uses_tensorrt else ():
        mode = module.flow.assigned(node) if node.attr == "resize_mode" else None
        if not (mode and _is_resize(module, node.value, mode)) or module.is_guarded(node):
            continue
        modes = set(map(last_name, module.flow.origins(mode)))
        if modes <= {"NEAREST", "CUBIC"} or _is_settled(module, node):
            continue
        if module.predates_10:
            write = functools.partial(_use_half_pixels, node, None if modes == {"LINEAR"} else mode)
            yield rule.fixable(module, node, _MESSAGE, _HELP, write, Remedy.SHIM)
        else:
            yield rule.asks_version(module, node, _MESSAGE)


def _is_resize(module: Module, layer: ast.expr, mode: ast.expr) -> bool:
    return bool(module.types.classes(layer)) or module.types.path(mode).startswith("tensorrt.")


def _choices(module: Module, layer: ast.expr) -> list[ast.AST]:
    """The assignments that may choose this layer's coordinates."""
    flow = module.flow
    aligned = flow.stores_to(layer, "align_corners")
    stores = [store for store in aligned if literal(flow.assigned(store)) is not False]
    stores += [store for name in _ENDS_THE_DEFAULT for store in flow.stores_to(layer, name)]
    origins = set(flow.origins(layer))
    return [s for s in stores if origins.intersection(flow.origins(getattr(s, "value", layer)))]


def _is_settled(module: Module, mode: ast.Attribute) -> bool:
    """Whether the script chooses on every path, or shows that it has thought of half pixels."""
    tree, choices = module.tree, _choices(module, mode.value)
    values = [module.flow.assigned(choice) for choice in choices]
    sure = {
        tree.statement(choice)
        for choice, value in zip(choices, values)
        if last_name(choice) != "align_corners" or literal(value)
    }

    def always_chooses(block: list[ast.stmt]) -> bool:
        branches = (statement for statement in block if isinstance(statement, ast.If))
        return not sure.isdisjoint(block) or any(
            always_chooses(branch.body) and always_chooses(branch.orelse) for branch in branches
        )

    around = (tree.block(child) for child, _ in tree.ancestors(mode))
    return "HALF_PIXEL" in map(last_name, values) or any(map(always_chooses, around))


def _use_half_pixels(node: ast.Attribute, varying_mode: ast.expr | None, fix: Fix) -> None:
    statement, trt = fix.module.tree.statement(node), fix.tensorrt()
    for choice in _choices(fix.module, node.value):
        if start(choice) < start(node) or last_name(choice) in _ENDS_THE_DEFAULT[1:]:
            raise CannotRewriteError("Another line may choose otherwise.")
    line = f"{fix.copy(node.value)}.coordinate_transformation"
    line += f" = {trt}.ResizeCoordinateTransformation.HALF_PIXEL"
    if varying_mode is None:
        fix.insert_before(statement, line)
    else:
        test = f"{fix.copy(varying_mode)} == {trt}.InterpolationMode.LINEAR"
        fix.insert_before(statement, f"if {test}:", f"\t{line}")
