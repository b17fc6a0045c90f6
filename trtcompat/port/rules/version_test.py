"""Version tests that a newer version turns round: by text, by one digit, or by the minor number."""

from __future__ import annotations

import ast
import functools
import re
from typing import Iterator

from trtcompat.catalog.releases import MAJORS
from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading.constants import Constants, VersionText, is_text_ordering, numbers_in
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import last_name, literal
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule(
    "TRT206", "version-test", "A version test that misreads or refuses the target", about_api=False
)

_HELP = "Compare numbers, as in `int(trt.__version__.split('.')[0]) >= 8`."
_FAR_OFF = ("99.0.0", "99.99.0")
_PAIR_HELP = "Compare both numbers at once, as in `(major, minor) >= (8, 5)`."
#: By the tests of the major number and the minor one, and what joins them.
_PAIRED: dict[tuple[type, type, type], str] = {
    (ast.GtE, ast.And, ast.GtE): ">=",
    (ast.GtE, ast.And, ast.Gt): ">",
    (ast.Lt, ast.Or, ast.Lt): "<",
    (ast.Lt, ast.Or, ast.LtE): "<=",
}
#: The characters that used to be the major and the minor version, and the part each meant.
_PARTS = {0: 0, 2: 1}


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    if not module.may_test_version:
        return
    for node in module.tree.all(ast.Subscript):
        if _character(node) in _PARTS and _is_whole_version(module, node.value):
            message = "One character of the version is read, which is wrong from TensorRT 10"
            yield rule.fixable(module, node, message, _HELP, functools.partial(_split, node))
        elif isinstance(node.slice, ast.Slice) and _cuts_digits(module, node):
            message = "The version is cut at a fixed length, which is wrong from TensorRT 10"
            yield rule.found(node, message, _HELP, Remedy.REVIEW)
    for comparison in module.tree.all(ast.Compare):
        values = [module.constants.get(n) for n in (comparison.left, *comparison.comparators)]
        if any(map(is_text_ordering, comparison.ops, values, values[1:])):
            message = "Versions are compared as text, which puts 10 before 7"
            write = functools.partial(_compare_numbers, comparison)
            yield rule.fixable(module, comparison, message, _HELP, write)


@rule.inspects
def helpers(module: Module) -> Iterator[Finding]:
    """A function that compares whatever text it is given, such as `at_least("8.0")`."""
    if not module.may_test_version:
        return
    as_written = Constants(module.types, MAJORS[module.target].last, as_meant=False)
    for call in module.tree.all(ast.Call):
        if any(isinstance(text, str) and text[:1].isdigit() for text in map(literal, call.args)):
            meant = module.constants.get(call)
            if isinstance(meant, bool) and as_written.get(call) is (not meant):
                message = "This function compares versions as text, which puts 10 before 7"
                yield rule.found(call, message, _HELP, Remedy.PERSON)


@rule.inspects
def minor_numbers(module: Module) -> Iterator[Finding]:
    """A test such as `major >= 8 and minor >= 5`, which starts over with each major version."""
    if not module.may_test_version:
        return
    # On a version that nobody has in mind, no sound test can depend on the minor number.
    early, late = (Constants(module.types, release, as_meant=True) for release in _FAR_OFF)
    in_the_future = module.guards_on(_FAR_OFF, as_meant=True)
    for comparison in module.tree.all(ast.Compare):
        minors = [n for n in (comparison.left, *comparison.comparators) if _number(late, n) == 99]
        if not any(_number(early, node) == 0 for node in minors):
            continue
        test: ast.AST = comparison
        while isinstance(module.tree.parent(test), (ast.BoolOp, ast.UnaryOp)):
            test = module.tree.parent(test)
        is_avoided = in_the_future.is_unreachable(comparison)
        outcomes = early.get(test), late.get(test)
        if not is_avoided and not (outcomes[0] is outcomes[1] is not None):
            message = "The minor version is tested by itself, and it starts again with each major"
            write = functools.partial(_compare_pairs, comparison, early)
            yield rule.fixable(module, comparison, message, _PAIR_HELP, write)


def _number(constants: Constants, node: ast.expr) -> int | None:
    value = constants.get(node)
    is_number = type(value) is int or (isinstance(value, VersionText) and value.isdigit())
    return int(value) if is_number else None


def _compare_pairs(minor: ast.Compare, early: Constants, fix: Fix) -> None:
    """`major >= 8 and minor >= 5`, or its opposite, `major < 8 or minor < 5`."""
    both = fix.module.tree.parent(minor)
    major = both.values[0] if isinstance(both, ast.BoolOp) and both.values[1:] == [minor] else None
    if not isinstance(major, ast.Compare) or early.get(major.left) != 99:
        raise CannotRewriteError("`port` cannot tell which major version it is meant for.")
    operator = _PAIRED.get(
        (type(major.ops[0]), type(getattr(both, "op", None)), type(minor.ops[0]))
    )
    bounds = [literal(node) for node in (*major.comparators, *minor.comparators)]
    if operator is None or list(map(type, bounds)) != [int, int]:
        raise CannotRewriteError("`port` cannot tell which versions it is meant to include.")
    pair = f"({fix.quote(major.left)}, {fix.quote(minor.left)})"
    fix.replace(both, f"{pair} {operator} {tuple(bounds)}")


@rule.inspects
def refusals(module: Module) -> Iterator[Finding]:
    """Whatever `port` rewrites, a script that turns the target away is not going to run on it."""
    if not module.may_test_version:
        return
    statements: list[ast.If | ast.Assert] = [*module.tree.all(ast.If), *module.tree.all(ast.Assert)]
    for statement in statements:
        if module.guards.refuses(statement) and not module.is_guarded(statement):
            message = f"This test stops the script on TensorRT {module.target}"
            yield rule.found(
                statement.test, message, "Relax it once the rest is ported.", Remedy.PERSON
            )


def _is_whole_version(module: Module, node: ast.expr) -> bool:
    value = module.constants.get(node)
    return isinstance(value, VersionText) and value.count(".") >= 2


def _cuts_digits(module: Module, node: ast.Subscript) -> bool:
    """Whether a subscript takes part of `version.replace(".", "")`."""
    joined = any(
        last_name(getattr(origin, "func", None)) == "replace"
        for origin in module.flow.origins(node.value)
    )
    value = module.constants.get(node.value) if joined else None
    return isinstance(value, VersionText) and value.isdigit()


def _character(node: ast.Subscript) -> int | None:
    """The position of the one character that a subscript takes."""
    key = node.slice
    if isinstance(key, ast.Slice):
        return 0 if literal(key.upper) == 1 and not literal(key.lower) else None
    position = literal(key)
    return position if isinstance(position, int) else None


def _split(node: ast.Subscript, fix: Fix) -> None:
    part = _PARTS[_character(node) or 0]
    fix.replace(node, f"{fix.quote(node.value)}.split({fix.text_literal('.')})[{part}]")


def _compare_numbers(comparison: ast.Compare, fix: Fix) -> None:
    constants = fix.module.constants
    operands = [comparison.left, *comparison.comparators]
    if not all(isinstance(constants.get(node), str) for node in operands):
        raise CannotRewriteError("Turn the pieces into numbers first.")
    versions = [node for node in operands if isinstance(constants.get(node), VersionText)]
    bounds = [node for node in operands if node not in versions]
    if len(versions) != 1 or not all(re.fullmatch(r"\d+(\.\d+)*", str(literal(b))) for b in bounds):
        raise CannotRewriteError("`port` rewrites only a comparison with a literal version.")
    (version,) = versions
    numbers = {bound: numbers_in(literal(bound)) for bound in bounds}
    longest = max(map(len, numbers.values()))
    if "." not in constants.get(version) and longest == 1:
        fix.replace(version, f"int({fix.quote(version)})")
        for bound, (major,) in numbers.items():
            fix.replace(bound, str(major))
        return
    if not _is_whole_version(fix.module, version):
        raise CannotRewriteError("It is a slice of the version, whose length has changed.")
    starts_major = not any(any(value[1:]) for value in numbers.values())
    at_least = (ast.GtE, ast.Lt) if version is comparison.left else (ast.LtE, ast.Gt)
    if starts_major and len(bounds) == 1 and isinstance(comparison.ops[0], at_least):
        fix.replace(version, f"int({fix.quote(version)}.split({fix.text_literal('.')})[0])")
        fix.replace(bounds[0], str(numbers[bounds[0]][0]))
        return
    # As with text, "8.6.1" is above "8.6", so a tuple of three keeps what `>` and `<=` meant.
    parts = f"{fix.quote(version)}.split({fix.text_literal('.')})[:{max(longest, 3)}]"
    fix.replace(version, f"tuple(map(int, {parts}))")
    for bound, value in numbers.items():
        fix.replace(bound, repr(value))
