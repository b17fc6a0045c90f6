"""Requests for FP16 and INT8, which go to `trtcompat.precision` where TensorRT has none."""

from __future__ import annotations

import ast
import functools

from trtcompat import catalog
from trtcompat.port.reading import api
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.tree import arguments_of, last_name, start
from trtcompat.port.reading.uses import Use
from trtcompat.port.rules.removed_name import rule
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix
from trtcompat.port.writing.helpers import Helper

_FLAGS = ("BuilderFlag.FP16", "BuilderFlag.BF16", "BuilderFlag.INT8")
_CLASSES = {
    **dict.fromkeys(
        ("IInt8Calibrator", "IInt8EntropyCalibrator", "IInt8EntropyCalibrator2"), "Calibrator"
    ),
    "IInt8LegacyCalibrator": "Calibrator",
    "IInt8MinMaxCalibrator": "MinMaxCalibrator",
    "CalibrationAlgoType": "CalibrationAlgoType",
}
#: What has an effect only in a build that goes through the library.
_REQUESTS = (
    *_FLAGS,
    *("Builder.fp16_mode", "Builder.int8_mode", "ILayer.precision", "ILayer.set_output_type"),
    *("ITensor.dtype", "ITensor.dynamic_range", "ITensor.set_dynamic_range"),
)
_NOTED = ("of", "set_layer_precision", "set_output_type", "set_io_type", "set_dynamic_range")
_QUANTIZATION_SWITCHES = ("set_quantization_flag", "clear_quantization_flag")
_FLOATS = ("float32", "float16", "bfloat16", "FLOAT", "HALF", "BF16")

_SET_FLAG = Helper(
    '''
    def _set_flag(config, flag):
        """Set a builder flag, or ask for a precision by its name. None stands for nothing."""
        import trtcompat

        if isinstance(flag, str):
            setattr(trtcompat.precision.of(config), flag, True)
        elif flag is not None:
            config.set_flag(flag)
    ''',
    public="request",
)


def request_in(module: Module) -> str:
    """The first request for a precision that needs the library, or has gone to it already."""
    uses = (use for use in module.uses_of(*_REQUESTS) if module.is_gone(use.change))
    wanted = (use.name for use in uses if not module.is_ignored(use.node, rule.labels))
    return next(wanted, "trtcompat.precision" if ported_requests(module) else "")


def ported_requests(module: Module) -> list[ast.Call]:
    calls = sorted(module.flow.calls_named(*_NOTED), key=start)
    return _SET_FLAG.calls_in(module) + [
        call for call in calls if module.types.path(call.func).startswith("trtcompat.precision")
    ]


def of(fix: Fix, config: str) -> str:
    """Code for the requests that go with a config."""
    return f"{_module(fix)}.of({config})"


def _module(fix: Fix) -> str:
    module = fix.module
    if not module.facts[Fact.BUILDS]:
        raise CannotRewriteError("The build that would have to heed it is not in sight.")
    package = module.types.links.view(_other_builder, functools.partial(_other_builder, module))
    if package:
        raise CannotRewriteError(f"The config goes to {package}, which builds by itself.")
    return f"{fix.library()}.precision"


def _other_builder(module: Module) -> str:
    for call in module.tree.all(ast.Call):
        given = arguments_of(call)
        named = (value for value in given if "config" in last_name(value).lower())
        if any(api.CONFIG in module.types.classes(value) for value in named):
            package = module.types.path(call.func).partition(".")[0]
            if package in api.BUILDING_LIBRARIES:
                return package
    return ""


@rule.rewrites(*_FLAGS)
def flag(use: Use, fix: Fix) -> None:
    member, tree = syntax.attribute(use), fix.module.tree
    call, name = tree.parent(member), use.change.name.lower()
    if isinstance(call, ast.Dict):
        name_in_table(member, name, fix)
        return
    if not (isinstance(call, ast.Call) and last_name(call.func).endswith("_flag")):
        _move_bit(member, name, fix)
        return
    if not isinstance(call.func, ast.Attribute):
        raise CannotRewriteError("`port` rewrites it only in a call on the config.")
    request = f"{of(fix, fix.quote(call.func.value))}.{name}"
    if call.func.attr == "get_flag":
        fix.replace(call, request)
        return
    _refuse_if_overwritten(call, fix)
    assignment, choice = f"{request} = {call.func.attr == 'set_flag'}", tree.parent(call)
    if isinstance(choice, ast.IfExp) and isinstance(choice.orelse, ast.Constant):
        header = f"if {syntax.standalone(fix, choice.test)}:"
        fix.replace_with_lines(syntax.statement_of(choice, fix), header, f"\t{assignment}")
    else:
        fix.replace(syntax.statement_of(call, fix), assignment)


def name_in_table(member: ast.expr, name: str | None, fix: Fix) -> None:
    """Put a request's name, or None, in a dict of flags that `set_flag` picks from."""
    tree, flow = fix.module.tree, fix.module.flow
    table = tree.parent(member)
    readers = [tree.parent(n) for n in tree.all(ast.Name) if flow.origins(n) == [table]]
    picks = [tree.parent(node) for node in readers if isinstance(node, ast.Subscript)]
    calls = [c for c in picks if isinstance(c, ast.Call) and last_name(c.func) == "set_flag"]
    shown = [c for c in picks if last_name(getattr(c, "func", None)) == "format"]
    escapes = any(isinstance(node, (ast.Attribute, ast.Call, ast.Return)) for node in readers)
    if not calls or len(calls) + len(shown) < len(picks) or escapes:
        raise CannotRewriteError("The table of flags has other readers than `set_flag`.")
    _module(fix)
    fix.needs_library = False
    fix.replace(member, fix.text_literal(name) if name else "None")
    for call in calls:
        arguments = ", ".join(map(fix.quote, (getattr(call.func, "value", call), *call.args)))
        fix.replace(call, f"{fix.helper(_SET_FLAG)}({arguments})")


def _move_bit(member: ast.expr, name: str, fix: Fix) -> None:
    """Take a flag out of the mask that `config.flags` is given."""
    tree = fix.module.tree
    bit = syntax.bit_of(member, fix)
    mask: ast.AST | None = bit
    while mask and isinstance(getattr(tree.parent(mask), "op", None), ast.BitOr):
        mask = tree.parent(mask)
    statement = tree.parent(mask) if isinstance(mask, ast.expr) else mask
    targets = getattr(statement, "targets", [getattr(statement, "target", None)])
    is_plain = isinstance(statement, ast.Assign) or statement is mask
    if not (bit and is_plain and isinstance(statement, ast.stmt) and len(targets) == 1):
        raise CannotRewriteError("`port` rewrites it only in `set_flag` or in `config.flags`.")
    if not (isinstance(targets[0], ast.Attribute) and targets[0].attr == "flags"):
        raise CannotRewriteError("The mask is kept in a variable: use `set_flag` first.")
    _refuse_if_overwritten(statement, fix)
    fix.insert_before(statement, f"{of(fix, fix.copy(targets[0].value))}.{name} = True")
    fix.replace_with_atom(bit, "0")


def _refuse_if_overwritten(node: ast.AST, fix: Fix) -> None:
    """An assignment to `flags` cleared the precision too, which it would no longer do."""
    module, tree = fix.module, fix.module.tree
    for use in module.uses_of("IBuilderConfig.flags"):
        statement = tree.parent(use.node)
        if isinstance(statement, ast.Assign) and syntax.is_assigned(use):
            keeps = "flags" in map(last_name, ast.walk(statement.value))
            follows = start(statement) > start(node) and any(
                tree.block(child) is tree.block(statement) for child, _ in tree.ancestors(node)
            )
            if follows and not keeps:
                raise CannotRewriteError("A later assignment to `flags` clears it again.")


@rule.rewrites("IBuilderConfig.int8_calibrator")
def calibrator(use: Use, fix: Fix) -> None:
    config = syntax.attribute(use).value
    fix.replace(config, of(fix, fix.quote(config)))


@rule.rewrites("IBuilderConfig.set_calibration_profile", "IBuilderConfig.get_calibration_profile")
def calibration_profile(use: Use, fix: Fix) -> None:
    method, call = syntax.called(use, fix)
    request = f"{of(fix, fix.quote(method.value))}.calibration_profile"
    if method.attr.startswith("get"):
        fix.replace(call, request)
    else:
        profile = syntax.standalone(fix, syntax.required(call, 0, "profile"))
        fix.replace(syntax.statement_of(call, fix), f"{request} = {profile}")


@rule.rewrites(*(f"IBuilderConfig.{name}" for name in _QUANTIZATION_SWITCHES))
def quantization_switch(use: Use, fix: Fix) -> None:
    """The library always calibrates before any fusion, which is all that the one flag asked."""
    fix.remove(syntax.statement_of(syntax.called(use, fix)[1], fix))
    fix.yields_to_shim = True


@rule.rewrites("trt.QuantizationFlag")
def quantization_flag(use: Use, fix: Fix) -> None:
    call = getattr(fix.module.tree.statement(use.node), "value", None)
    if last_name(getattr(call, "func", None)) not in _QUANTIZATION_SWITCHES:
        raise CannotRewriteError("`port` drops it only with `set_quantization_flag`.")
    fix.yields_to_shim = True


@rule.rewrites(*(f"trt.{name}" for name in _CLASSES))
def base_class(use: Use, fix: Fix) -> None:
    new, node = _CLASSES[use.change.name], use.node
    if not isinstance(node, ast.alias):
        fix.replace(node, f"{fix.library()}.precision.{new}")
        return
    statement = fix.module.tree.statement(node)
    if node.name != use.change.name or getattr(statement, "names", ()) != [node]:
        raise CannotRewriteError("Import it on a line of its own first.")
    bound = node.asname or node.name
    line = f"from trtcompat.precision import {new}" + f" as {bound}" * (bound != new)
    tree = fix.module.tree
    is_probe = tree.block(statement) is getattr(tree.parent(statement), "body", None)
    is_probe = is_probe and isinstance(tree.parent(statement), ast.Try)
    if is_probe and not fix.module.tensorrt_name(statement):
        fix.replace_with_lines(statement, "import tensorrt  # noqa: F401", line)
    else:
        fix.replace(statement, line)
    fix.yields_to_shim = True


@rule.rewrites(
    *(c.qualified_name for c in catalog.CHANGES if c.name.startswith("platform_has_fast_"))
)
def has_fast_type(use: Use, fix: Fix) -> None:
    """Every GPU that the target runs on has both."""
    node = syntax.member(use, fix)
    if fix.module.must_run_before(use.change.gone_in):
        fix.replace(node, f"getattr({fix.quote(node.value)}, {fix.text_literal(node.attr)}, True)")
    else:
        fix.replace(node, "True")
    fix.yields_to_shim = True


@rule.rewrites("ILayer.precision", "ITensor.dtype")
def assigned_type(use: Use, fix: Fix) -> None:
    statement = syntax.assignment(use, fix)
    function = "set_io_type" if use.change.name == "dtype" else "set_layer_precision"
    arguments = f"{fix.quote(syntax.attribute(use).value)}, {fix.quote(statement.value)}"
    fix.replace(statement, f"{_module(fix)}.{function}({arguments})")


@rule.rewrites("ILayer.reset_precision")
def reset_precision(use: Use, fix: Fix) -> None:
    method, call = syntax.called(use, fix)
    fix.replace(call, f"{_module(fix)}.set_layer_precision({fix.quote(method.value)}, None)")


@rule.rewrites("ILayer.set_output_type")
def output_type(use: Use, fix: Fix) -> None:
    method, call = syntax.called(use, fix)
    index, dtype = syntax.required(call, 0, "index"), syntax.required(call, 1, "dtype")
    origins = fix.module.flow.origins(method.value)
    makers = [last_name(getattr(origin, "func", None)) for origin in origins]
    if "add_identity" in makers:
        _cast(fix, call, origins, dtype)
        return
    is_made_here = all(maker.startswith("add_") for maker in makers)
    if not is_made_here and last_name(dtype) not in (*_FLOATS, "int8", "INT8"):
        raise CannotRewriteError("If the layer is an identity that casts, use `add_cast`.")
    arguments = ", ".join(map(fix.quote, (method.value, index, dtype)))
    fix.replace(call, f"{_module(fix)}.set_output_type({arguments})")


def _cast(fix: Fix, call: ast.Call, origins: list[ast.expr], dtype: ast.expr) -> None:
    """An identity layer with an output type was how TensorRT 8 converted a tensor."""
    tree, identity = fix.module.tree, origins[0]
    statement = syntax.statement_of(call, fix)
    block, made = tree.block(statement), tree.statement(identity)
    is_named = fix.module.types.path(dtype).startswith("tensorrt.")
    is_sure = made in block and (is_named or block.index(made) + 1 == block.index(statement))
    if origins[1:] or not is_sure or last_name(dtype).lower() == "int8":
        raise CannotRewriteError("The layer is an identity that casts: use `add_cast`.")
    assert isinstance(identity, ast.Call)
    fix.rename(identity.func, "add_cast")
    fix.set_arguments(identity, [fix.quote(syntax.required(identity, 0, "input")), fix.copy(dtype)])
    fix.remove(statement)
    fix.yields_to_shim = True


@rule.rewrites("ITensor.dynamic_range")
def dynamic_range(use: Use, fix: Fix) -> None:
    statement = syntax.assignment(use, fix)
    value = statement.value
    if isinstance(value, (ast.Tuple, ast.List)):
        limits = ", ".join(map(fix.quote, value.elts))
    elif isinstance(value, (ast.Name, ast.Attribute, ast.Subscript, ast.Call)):
        limits = f"*{fix.quote(value)}"
    else:
        raise CannotRewriteError("Spell out the two limits first.")
    tensor = fix.quote(syntax.attribute(use).value)
    fix.replace(statement, f"{_module(fix)}.set_dynamic_range({tensor}, {limits})")


@rule.rewrites("ITensor.set_dynamic_range")
def set_dynamic_range(use: Use, fix: Fix) -> None:
    method, call = syntax.called(use, fix)
    limits = (
        [syntax.required(call, 0, "min"), syntax.required(call, 1, "max")]
        if call.keywords
        else call.args
    )
    arguments = ", ".join(map(fix.quote, (method.value, *limits)))
    fix.replace(call, f"{_module(fix)}.set_dynamic_range({arguments})")
