"""Work out which expressions are TensorRT's objects, tensor names or binding indices."""

from __future__ import annotations

import ast
import dataclasses
from functools import cached_property
from typing import AbstractSet, Callable, Iterable, Mapping, NamedTuple

from trtcompat import catalog
from trtcompat.port.reading import api, evidence, imports
from trtcompat.port.reading.declarations import declared_by
from trtcompat.port.reading.kinds import (
    FOREIGN,
    INDEX,
    NAME,
    NOTHING,
    UNKNOWN,
    Collection,
    Imported,
    Instance,
    Kind,
    Kinds,
    Own,
    Record,
    field,
    has_objects,
    instance,
    items,
    one,
    union,
)
from trtcompat.port.reading.links import Definition, Links, Target
from trtcompat.port.reading.tree import FUNCTIONS, last_name, literal

_SAME_ITEMS = frozenset({"list", "tuple", "sorted", "reversed", "set", "iter", "filter"})


class Parameter(NamedTuple):
    function: Own
    name: str


class Inference:
    def __init__(
        self,
        links: Links,
        passed: Mapping[Parameter, Kinds] | None = None,
        borrowed: AbstractSet[str] = frozenset(),
    ) -> None:
        """`passed` is what other modules pass in, and `borrowed` what their classes define."""
        self.links = links
        self.flow = links.flow
        self.tree = links.tree
        self._passed = passed or {}
        self.borrowed = evidence.Borrowed(self.flow, borrowed)
        self._implied = evidence.gather(self.flow, self.borrowed)
        self._known: dict[tuple[ast.AST, object], Kinds] = {}
        self._returns: dict[ast.AST, list[ast.expr]] = {}
        for node in self.tree.all(ast.Return):
            if node.value:
                self._returns.setdefault(self.tree.scope(node), []).append(node.value)

    @cached_property
    def has_all_of_tensorrt(self) -> bool:
        """Whether `from tensorrt import *` reaches the module, from here or from another."""
        trees = (links.tree for links in (self.links, *self.links.star_sources()))
        stars = ((tree, a) for tree in trees for a in tree.all(ast.alias) if a.name == "*")
        return any(imports.imported_path(tree, alias) == "tensorrt.*" for tree, alias in stars)

    @staticmethod
    def of(links: Links) -> Inference:
        return links.view(Inference, lambda: Inference(links))

    def kinds(self, node: ast.AST) -> Kinds:
        return self._once(node, Inference._of_expression)

    def of_definition(self, definition: ast.AST) -> Kinds:
        return self._once(definition, Inference._of_definition)

    def targets(self, node: ast.AST) -> list[Target]:
        """The definitions of a name or an attribute that `Flow` cannot see by itself."""
        if isinstance(node, ast.Name):
            return [] if self.tree.home(node.id, node) else self.links.starred(node.id)
        if not isinstance(node, ast.Attribute):
            return []
        if isinstance(node.value, ast.Call) and last_name(node.value.func) == "super":
            around = (p for _, p in self.tree.ancestors(node) if isinstance(p, ast.ClassDef))
            return next((self._inherited(subclass, node.attr) for subclass in around), [])
        holders = (kind for kind in self.kinds(node.value) if isinstance(kind, Own))
        return [target for own in holders for target in self._members(own, node.attr)]

    def may_have(self, own: Own, name: str) -> bool:
        """Whether one of the project's objects has an attribute, or makes up its attributes."""
        return bool(self._members(own, name) or self._members(own, "__getattr__"))

    def callees(self, call: ast.Call) -> list[Definition]:
        """The project's functions that a call may run. For a class, that is its `__init__`."""
        found: list[Target] = []
        for own in self.kinds(call.func):
            if isinstance(own, Own) and own.name:
                special = "__call__" if own.is_instance else "__init__"
                found += self._members(own, special) or self.links.definitions_of(own)
        return [t for t in found if isinstance(t, Definition) and isinstance(t.node, FUNCTIONS)]

    def classes(self, node: ast.AST) -> set[str]:
        """The TensorRT classes that an expression may be an instance of."""
        return {k.class_name for k in self.kinds(node) - INDEX - NAME if isinstance(k, Instance)}

    def path(self, node: ast.AST) -> str:
        """The dotted path of an imported thing, or an empty string."""
        return min((k.path for k in self.kinds(node) if isinstance(k, Imported)), default="")

    def _once(self, node: ast.AST, work: Callable[[Inference, ast.AST], Kinds]) -> Kinds:
        key = node, work
        if key not in self._known:
            self._known[key] = UNKNOWN  # What a value that depends on itself sees.
            self._known[key] = work(self, node)
        return self._known[key]

    def _of_expression(self, node: ast.AST) -> Kinds:
        if isinstance(node, (ast.Name, ast.Attribute)):
            found = _engine_or_context(self._of_reference(node), last_name(node))
            if any(isinstance(kind, Collection) for kind in found):
                found |= one(Collection(union(map(self.kinds, self.flow.put_into(node)))))
            return found
        if isinstance(node, ast.Call):
            return self._refined(self._of_call(node), node)
        if isinstance(node, ast.Subscript):
            return self._refined(self._of_subscript(node), self.flow.place(node))
        if isinstance(node, ast.BinOp):
            left = self.kinds(node.left)
            may_format = isinstance(node.op, ast.Mod) and left not in (INDEX, NAME)
            return UNKNOWN if may_format else self._of_arithmetic(left, self.kinds(node.right))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return INDEX
        if isinstance(node, ast.IfExp):
            return self.kinds(node.body) | self.kinds(node.orelse)
        if isinstance(node, ast.BoolOp):
            return union(map(self.kinds, node.values))
        if isinstance(node, (ast.NamedExpr, ast.Await)):
            return self.kinds(node.value)
        return self._of_display(node)

    def _of_display(self, node: ast.AST) -> Kinds:
        if isinstance(node, ast.Constant):
            by_type = {int: INDEX, str: NAME, type(None): NOTHING}
            return by_type.get(type(node.value), FOREIGN)
        if isinstance(node, ast.JoinedStr):
            return NAME
        if isinstance(node, ast.Tuple):
            return one(Record(tuple(map(self.kinds, node.elts))))
        if isinstance(node, (ast.List, ast.Set)):
            return one(Collection(union(map(self.kinds, node.elts)) or UNKNOWN))
        if isinstance(node, (ast.ListComp, ast.SetComp, ast.GeneratorExp)):
            return one(Collection(self.kinds(node.elt)))
        return UNKNOWN

    @staticmethod
    def _of_arithmetic(left: Kinds, right: Kinds) -> Kinds:
        if NAME in (left, right):
            return NAME
        if INDEX in (left, right) and left | right <= INDEX | UNKNOWN:
            return INDEX
        return left | right if all(isinstance(k, Collection) for k in left | right) else UNKNOWN

    def _of_reference(self, node: ast.Name | ast.Attribute) -> Kinds:
        owner = self.flow.class_of_self(node) if isinstance(node, ast.Name) else None
        if owner:
            return self._instance_of(owner)
        if isinstance(node, ast.Attribute):
            found = union(self._of_member(kind, node.attr) for kind in self.kinds(node.value))
            if found - UNKNOWN:
                return found
        definitions = self.flow.definitions(node)
        if definitions:
            return union(map(self.of_definition, definitions))
        found = self._of_targets(self.targets(node))
        if found - UNKNOWN:
            return self._refined(found, self.flow.place(node))
        if isinstance(node, ast.Name) and node.id == "trt":
            return one(Imported("tensorrt"))
        if isinstance(node, ast.Name) and node.id[0].isupper() and self.has_all_of_tensorrt:
            return one(Imported(f"tensorrt.{node.id}"))
        return self._refined(UNKNOWN, self.flow.place(node))

    def _of_targets(self, targets: Iterable[Target]) -> Kinds:
        return union(
            one(target) if isinstance(target, Own) else self._ask(target, Inference._of_definition)
            for target in targets
        )

    def _ask(self, definition: Definition, work: Callable[[Inference, ast.AST], Kinds]) -> Kinds:
        """Have a definition's own module work something out."""
        with self.links.hop() as may:
            return self._at(definition)._once(definition.node, work) if may else UNKNOWN

    def _at(self, definition: Definition) -> Inference:
        return self if definition.links is self.links else Inference.of(definition.links)

    def _members(self, own: Own, name: str) -> list[Target]:
        if not own.name:
            return self.links.in_module(own.module, name)
        found: list[Target] = []
        for home in self.links.definitions_of(own):
            if isinstance(home.node, ast.ClassDef):
                nodes = home.links.flow.members(home.node, name)
                found += [Definition(home.links, node) for node in nodes]
                found += [] if nodes else self._at(home)._inherited(home.node, name)
        return found

    def _inherited(self, subclass: ast.ClassDef, name: str) -> list[Target]:
        itself = self.links.name_of(subclass)
        with self.links.hop() as may:
            bases = [kind for base in subclass.bases if may for kind in self.kinds(base)]
            found = (self._members(b, name) for b in bases if isinstance(b, Own) and b != itself)
            return next(filter(None, found), [])

    def _instance_of(self, made: ast.ClassDef) -> Kinds:
        return one(dataclasses.replace(self.links.name_of(made), is_instance=True))

    def _of_member(self, owner: Kind, member: str) -> Kinds:
        if isinstance(owner, Imported):
            return one(Imported(imports.normalize(f"{owner.path}.{member}")))
        if isinstance(owner, Instance):
            return instance(api.result_of(owner.class_name, member))
        return UNKNOWN

    def _of_subscript(self, node: ast.Subscript) -> Kinds:
        container = self.kinds(node.value)
        if isinstance(node.slice, ast.Slice):
            return NAME if container == NAME else one(Collection(items(container)))
        if Instance(api.ENGINE) in container:
            return {INDEX: NAME, NAME: INDEX}.get(self.kinds(node.slice), UNKNOWN)
        position = literal(node.slice)
        if container == UNKNOWN:
            return self._of_entry(node.value, position)
        return field(container, position) if isinstance(position, int) else items(container)

    def _of_entry(self, table: ast.expr, key: object) -> Kinds:
        """TensorRT's objects in a dict. It may hold anything else under other keys."""
        found = union(map(self.kinds, self.flow.entries(table, key)))
        return found | UNKNOWN if has_objects(found) else UNKNOWN

    def _of_call(self, call: ast.Call) -> Kinds:
        if imports.is_dynamic_import(call):
            return one(Imported("tensorrt"))
        name = last_name(call.func)
        definitions = self.flow.definitions(call.func)
        is_bare = isinstance(call.func, ast.Name) and not definitions
        if is_bare and self.kinds(call.func) == UNKNOWN:
            return self._of_builtin(name, [self.kinds(argument) for argument in call.args])
        own = [d for d in definitions if isinstance(d, (*FUNCTIONS, ast.ClassDef))]
        if own:
            return union(self._once(d, Inference._of_result) for d in own)
        named = (k for k in self.kinds(call.func) if isinstance(k, Own) and not k.is_instance)
        far = [found for kind in named for found in self.links.definitions_of(kind)]
        if far:
            return union(self._ask(found, Inference._of_result) for found in far)
        if name == "enter_context" and call.args:
            return self.kinds(call.args[0])
        if self.path(call.func):
            return self._made_by(self.path(call.func))
        if isinstance(call.func, ast.Attribute):
            return (
                union(instance(api.result_of(c, name)) for c in self.classes(call.func.value))
                or UNKNOWN
            )
        return UNKNOWN

    @staticmethod
    def _made_by(path: str) -> Kinds:
        if path in api.FACTORIES:
            return instance(api.FACTORIES[path])
        package, _, name = path.rpartition(".")
        if not name[:1].isupper():
            return UNKNOWN
        if package != "tensorrt":
            return FOREIGN
        change = catalog.find(catalog.MODULE, name)
        return instance(change.renamed_to if change and change.renamed_to else name)

    @staticmethod
    def _of_builtin(name: str, arguments: list[Kinds]) -> Kinds:
        if name in ("int", "len", "str"):
            return NAME if name == "str" else INDEX
        if name == "range":
            return one(Collection(INDEX))
        if name in _SAME_ITEMS and arguments:
            return one(Collection(items(arguments[-1])))
        if name == "enumerate" and arguments:
            return one(Collection(one(Record((INDEX, items(arguments[0]))))))
        if name == "zip":
            return one(Collection(one(Record(tuple(map(items, arguments))))))
        return UNKNOWN

    def _of_result(self, function: ast.AST) -> Kinds:
        if isinstance(function, ast.ClassDef):
            # An instance of a class with `__getattr__` may stand in for what it wraps.
            forwards = self._members(self.links.name_of(function), "__getattr__")
            return self._instance_of(function) | (UNKNOWN if forwards else NOTHING)
        assert isinstance(function, FUNCTIONS)
        returned = union(map(self.kinds, self._returns.get(function, ()))) or UNKNOWN
        return self._annotated(function.returns, returned)

    def _of_definition(self, definition: ast.AST) -> Kinds:
        if isinstance(definition, ast.alias):
            path = imports.bound_path(self.tree, definition)
            found = self._of_targets(self.links.imported(definition))
            if found - UNKNOWN:
                return self._refined(found, definition)
            # An object from a module that is out of sight may be an engine, or anything else.
            return self._refined(UNKNOWN, definition) - UNKNOWN or one(Imported(path))
        if isinstance(definition, FUNCTIONS):
            is_property = any("property" in last_name(d) for d in definition.decorator_list)
            found = one(self.links.name_of(definition))
            found = self._once(definition, Inference._of_result) if is_property else found
        elif isinstance(definition, ast.ClassDef):
            found = one(self.links.name_of(definition))
        elif isinstance(definition, ast.arg):
            found = self._annotated(definition.annotation, self._of_parameter(definition))
        else:
            found = self._of_target(definition)
        return self._refined(found, definition)

    def _of_parameter(self, parameter: ast.arg) -> Kinds:
        passed = union(map(self.kinds, self.flow.passed(parameter)))
        if self._passed:
            function = self.links.name_of(self.tree.scope(parameter))
            passed |= self._passed.get(Parameter(function, parameter.arg), NOTHING)
        # What is only ever given the project's own objects is not TensorRT's, whatever its members.
        is_own = passed and all(isinstance(kind, Own) for kind in passed)
        return passed if is_own else passed | UNKNOWN

    def _of_target(self, target: ast.AST) -> Kinds:
        parent = self.tree.parent(target)
        value = self.flow.assigned(target)
        if isinstance(parent, ast.AnnAssign):
            return self._annotated(parent.annotation, self.kinds(value) if value else UNKNOWN)
        if value:
            return self.kinds(value)
        if isinstance(parent, (ast.For, ast.comprehension)):
            return items(self.kinds(parent.iter))
        if isinstance(parent, (ast.Tuple, ast.List)) and isinstance(target, ast.expr):
            if not any(isinstance(element, ast.Starred) for element in parent.elts):
                return field(self._of_target(parent), parent.elts.index(target))
        elif isinstance(parent, ast.AugAssign):
            return self._of_arithmetic(self.kinds(target), self.kinds(parent.value))
        return UNKNOWN

    def _annotated(self, annotation: ast.expr | None, inferred: Kinds) -> Kinds:
        """An annotation decides, unless the values themselves are seen to be TensorRT's."""
        declared = declared_by(self.tree, annotation) if annotation else UNKNOWN
        if declared in (INDEX, NAME):  # The old methods took either, so a wrong one did no harm.
            return declared | (inferred & (INDEX | NAME))
        if declared == FOREIGN and annotation and not has_objects(inferred):
            classes = [kind for kind in self.kinds(annotation) if isinstance(kind, Own)]
            instances = (one(dataclasses.replace(own, is_instance=True)) for own in classes)
            return union(instances) or FOREIGN
        is_overruled = declared == FOREIGN
        return inferred if declared == UNKNOWN or is_overruled else declared

    def _refined(self, found: Kinds, key: object) -> Kinds:
        """Fill in what is unknown from the way that the value is used."""
        implied = self._implied.get(key)
        if implied and (not found or found >= UNKNOWN):
            return (found - UNKNOWN) | union(map(instance, implied))
        return found


def _engine_or_context(found: Kinds, variable: str) -> Kinds:
    """Where one parameter takes both, go by the name of the variable that it is stored in."""
    both = instance(api.ENGINE) | instance(api.CONTEXT)
    if both <= found and variable.strip("_") in ("engine", "context"):
        return (found - both) | instance(api.class_suggested_by(variable))
    return found
