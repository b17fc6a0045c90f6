"""What the rules about binding indices share."""

from __future__ import annotations

import ast

from trtcompat.port.reading import api, kinds
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import end, last_name, start
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix
from trtcompat.port.writing.helpers import Helper

#: What the old methods called their index-or-name parameter.
KEYWORDS = ("index", "name", "binding")

TENSOR_NAME = Helper('''
    def _tensor_name(engine, binding):
        """Return the name of an I/O tensor, given its index or its name."""
        return binding if isinstance(binding, str) else engine.get_tensor_name(binding)
''')

TENSOR_INDEX = Helper('''
    def _tensor_index(engine, name):
        """Return the position of an I/O tensor, or -1 if the engine has none of that name."""
        names = list(engine)
        return names.index(name) if name in names else -1
''')


def engine_of(fix: Fix, holder: ast.expr) -> str:
    """Code for the engine, given the engine or one of its contexts."""
    code, classes = fix.copy(holder), fix.module.types.classes(holder)
    if api.ENGINE in classes:
        return code
    if api.CONTEXT in classes:
        return f"{code}.engine"
    raise CannotRewriteError("Annotate the object, which may be an engine or a context.")


def tensor_name(fix: Fix, holder: ast.expr, binding: ast.expr) -> str:
    """Code for the name of the tensor that an index or a name stands for."""
    kind = fix.module.types.kinds(binding)
    if kind == kinds.NAME:
        return fix.quote(binding)
    known = name_looked_up(fix, binding) or _variable_with_name(fix.module, holder, binding)
    if known:
        return known
    if kind == kinds.INDEX:
        return f"{engine_of(fix, holder)}.get_tensor_name({fix.quote(binding)})"
    return f"{fix.helper(TENSOR_NAME)}({engine_of(fix, holder)}, {fix.quote(binding)})"


def pass_name(fix: Fix, method: ast.Attribute, call: ast.Call) -> None:
    """Make the first argument of a call a tensor name, given by position."""
    binding = syntax.required(call, 0, *KEYWORDS)
    name = tensor_name(fix, method.value, binding)
    if call.args:
        fix.replace(binding, name)
    else:
        others = [keyword for keyword in call.keywords if keyword.value is not binding]
        fix.set_arguments(call, [name, *(syntax.keyword(fix, other) for other in others)])


def is_per_profile(module: Module, node: ast.BinOp) -> bool:
    """Whether an operation divides by the engine's number of profiles."""
    return isinstance(node.op, (ast.Div, ast.FloorDiv)) and any(
        last_name(origin) == "num_optimization_profiles"
        for origin in module.flow.origins(node.right)
    )


def name_looked_up(fix: Fix, index: ast.expr) -> str | None:
    """Code for `name`, if an index is `engine.get_binding_index(name)` or a variable with that."""
    module = fix.module
    name = _argument_of_lookup(module, index)
    if name:
        return fix.quote(name)
    definitions = module.flow.definitions(index) if isinstance(index, ast.Name) else []
    value = module.flow.assigned(definitions[0]) if len(definitions) == 1 else None
    name = _argument_of_lookup(module, value) if value else None
    if name is None:
        return None
    is_same = isinstance(name, ast.Constant) or _is_unchanged(module, name, index)
    return fix.copy(name) if is_same else None


def _is_unchanged(module: Module, variable: ast.expr, later: ast.expr) -> bool:
    """Whether a variable is sure to have the same value at a later place in its scope."""
    tree = module.tree
    if not isinstance(variable, ast.Name) or tree.scope(variable) is not tree.scope(later):
        return False
    there = tree.definitions(variable.id, later)
    is_set_between = any(start(variable) < start(tree.statement(d)) < start(later) for d in there)
    return set(module.flow.definitions(variable)) == set(there) and not is_set_between


def _argument_of_lookup(module: Module, index: ast.expr) -> ast.expr | None:
    if not (isinstance(index, ast.Call) and _engine_asked(module, index, "get_binding_index")):
        return None
    name = syntax.argument(index, 0, "name")
    if isinstance(name, ast.Call) and last_name(name.func) == "str" and len(name.args) == 1:
        return name.args[0] if module.types.kinds(name.args[0]) == kinds.NAME else name
    return name


def index_named(fix: Fix, engine: ast.expr, name: ast.expr) -> str | None:
    """Code for `i`, if a name is `engine.get_binding_name(i)` or a variable with that."""
    module = fix.module
    definitions = module.flow.definitions(name) if isinstance(name, ast.Name) else []
    call = module.flow.assigned(definitions[0]) if len(definitions) == 1 else name
    if not isinstance(call, ast.Call) or len(call.args) != 1:
        return None
    asked = _engine_asked(module, call, "get_binding_name")
    index = call.args[0]
    is_same = asked and _is_same_variable(module, asked, engine)
    return last_name(index) if is_same and _is_unchanged(module, index, name) else None


def _variable_with_name(module: Module, holder: ast.expr, index: ast.expr) -> str | None:
    """A variable that is sure to hold the name already, as `name = engine.get_binding_name(i)`."""
    if not isinstance(index, ast.Name):
        return None
    statement = module.tree.statement(index)
    for call in module.flow.calls_named("get_binding_name", "get_tensor_name"):
        if module.tree.scope(call) is not module.tree.scope(index):
            continue
        assignment = module.tree.parent(call)
        engine = _engine_asked(module, call, last_name(call.func))
        if not (engine and isinstance(assignment, ast.Assign) and len(call.args) == 1):
            continue
        target = assignment.targets[0]
        if (
            isinstance(target, ast.Name)
            and end(assignment) <= start(statement) < end(module.tree.block(assignment)[-1])
            and module.tree.definitions(target.id, index) == [target]
            and _is_same_variable(module, call.args[0], index)
            and _is_engine_of(module, engine, holder)
        ):
            return target.id
    return None


def _engine_asked(module: Module, call: ast.Call, method: str) -> ast.expr | None:
    function = call.func
    if isinstance(function, ast.Attribute) and function.attr == method:
        return function.value if api.ENGINE in module.types.classes(function.value) else None
    return None


def _is_same_variable(module: Module, first: ast.expr, second: ast.expr) -> bool:
    flow = module.flow
    same_place = flow.place(first) == flow.place(second)
    return same_place and set(flow.definitions(first)) == set(flow.definitions(second))


def _is_engine_of(module: Module, engine: ast.expr, holder: ast.expr) -> bool:
    """Whether the holder is that engine, or a context made from it."""
    if isinstance(engine, ast.Attribute) and _is_same_variable(module, engine.value, holder):
        return True
    makers = [
        _engine_asked(module, origin, "create_execution_context")
        if isinstance(origin, ast.Call)
        else None
        for origin in module.flow.origins(holder)
        if not isinstance(origin, ast.Constant)
    ]
    candidates = makers if api.CONTEXT in module.types.classes(holder) else [holder]
    return bool(candidates) and all(c and _is_same_variable(module, engine, c) for c in candidates)
