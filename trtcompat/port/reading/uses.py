"""Find every place where a module uses a name from the catalog."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from typing import Iterator

from trtcompat import catalog
from trtcompat.port.reading import api, imports
from trtcompat.port.reading.constants import Constants
from trtcompat.port.reading.inference import Inference
from trtcompat.port.reading.kinds import FOREIGN, UNKNOWN, Own
from trtcompat.port.reading.tree import FUNCTIONS, last_name, start

_MOST_STEPS = 6


@dataclass(frozen=True)
class Use:
    #: Mostly an attribute. Also an import alias, an override, or the call in `len(engine)`.
    node: ast.AST
    change: catalog.Change
    #: Only the variable's name suggests that the object is TensorRT's.
    guessed: bool = False
    #: The object may as well be of another class, so a rewrite could break that case.
    mixed: bool = False

    @property
    def is_built(self) -> bool:
        """Whether the name is put together as the program runs, and so may be another."""
        if isinstance(self.node, ast.Call) and last_name(self.node.func).endswith("etattr"):
            return not isinstance(self.node.args[1], ast.Constant)
        return isinstance(self.node, ast.Subscript)

    @property
    def name(self) -> str:
        return self.change.qualified_name


def find_uses(inference: Inference, constants: Constants) -> Iterator[Use]:
    tree = inference.tree
    for node in tree.all(ast.Attribute):
        if catalog.named(node.attr):
            yield from _of_member(inference, node, node.value, node.attr)
    for call in inference.flow.calls_named("getattr", "setattr"):
        for name in _names_built(inference, constants, *call.args[:2]) if call.args[1:] else ():
            yield from _of_member(inference, call, call.args[0], name)
    for entry in tree.all(ast.Subscript):
        if isinstance(entry.value, ast.Attribute) and entry.value.attr == "__members__":
            for name in _names_built(inference, constants, entry.value.value, entry.slice):
                yield from _of_member(inference, entry, entry.value.value, name)
    for call in inference.flow.calls_named("len", "reversed"):
        if call.args and inference.classes(call.args[0]):
            yield from _of_member(inference, call, call.args[0], "__len__")
    for item in tree.all(ast.withitem):
        if inference.classes(item.context_expr):
            yield from _of_member(inference, item.context_expr, item.context_expr, "__enter__")
    yield from _of_imports(inference)
    yield from _of_overrides(inference)


def _names_built(
    inference: Inference, constants: Constants, holder: ast.expr, name: ast.expr
) -> list[str]:
    """What a name that is given as text may be, as far as that is in the catalog."""
    known = constants.get(name)
    if isinstance(known, str):
        return [known]
    probes = (call.args[-1] for call in inference.flow.calls_named("hasattr") if call.args)
    if ast.dump(name) in map(ast.dump, probes):
        return []
    package, _, enum = inference.path(holder).partition(".")
    owners = {enum} if package == "tensorrt" else inference.classes(holder)
    patterns = "|".join(_patterns(inference, constants, name)) if owners else ""
    # Any member of an enum may be meant, but hardly any name of the module or of an object.
    if not patterns or (".*" in patterns.split("|") and not (package == "tensorrt" and enum)):
        return []
    changes = (
        c
        for c in catalog.CHANGES
        if c.owner in owners and c.fidelity is not catalog.Fidelity.IMPOSSIBLE
    )
    fitting = [change for change in changes if re.fullmatch(patterns, change.name, re.IGNORECASE)]
    # One for each version that took any away, since they all have the same remedy.
    likeliest = sorted(fitting, key=lambda change: change.name == "FP16")
    return list({change.gone_in: change.name for change in likeliest}.values())


def _patterns(
    inference: Inference, constants: Constants, text: ast.expr, depth: int = 0
) -> Iterator[str]:
    """Regular expressions for the strings that an expression may give, in whatever case."""

    def one_of(part: ast.expr) -> str:
        return f"(?:{'|'.join(_patterns(inference, constants, part, depth + 1))})"

    for node in inference.flow.origins(text) if depth < _MOST_STEPS else ():
        parents = [inference.tree.parent(target) for target in inference.flow.definitions(node)]
        listed = [getattr(getattr(parent, "iter", None), "elts", None) for parent in parents]
        method = last_name(node.func) if isinstance(node, ast.Call) else ""
        if isinstance(constants.get(node), str):
            yield re.escape(constants.get(node))
        elif isinstance(node, ast.JoinedStr):
            yield "".join(
                one_of(p.value if isinstance(p, ast.FormattedValue) else p) for p in node.values
            )
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            yield one_of(node.left) + one_of(node.right)
        elif isinstance(node, ast.Call) and method in ("upper", "lower"):
            yield from _patterns(inference, constants, getattr(node.func, "value", node), depth + 1)
        elif listed and all(listed):
            yield from (one_of(item) for items in listed for item in items or ())
        else:
            yield ".*"


def _of_member(inference: Inference, node: ast.AST, holder: ast.expr, name: str) -> Iterator[Use]:
    path = inference.path(holder)
    if path.partition(".")[0] == "tensorrt":
        change = _in_module(path, name)
        if change:
            yield Use(node, change)
        return
    kinds, owners = inference.kinds(holder), inference.classes(holder)
    owners = _recast(inference, holder) or owners
    guessed = not owners and kinds == UNKNOWN
    if guessed:
        owners = _guess(node, holder, name)
    found = (catalog.find(owner, name) for owner in sorted(owners))
    changes = [change for change in found if change and _applies(change, node)]
    if changes:
        # Layers of different classes share their renames, but an engine is not a context.
        owns = [kind for kind in kinds if isinstance(kind, Own)]
        is_shared = bool(owns) or kinds >= FOREIGN
        if name in api.TELLING:
            is_shared = any(inference.may_have(own, name) for own in owns)
        mixed = is_shared or {api.ENGINE, api.CONTEXT} <= owners
        is_telling = name == api.SHARED_GETTER and not inference.borrowed.casts_doubt(name, holder)
        yield Use(node, changes[0], guessed and not is_telling, mixed)


def _guess(node: ast.AST, holder: ast.expr, name: str) -> set[str]:
    if name == api.SHARED_GETTER:
        return {api.ENGINE, api.CONTEXT}
    if name == "destroy":
        return set()
    owner = api.class_suggested_by(last_name(holder))
    # Programs have a `config` and a `layer` of their own, from which they read the same settings.
    reads_own = owner in (api.CONFIG, api.LAYER) and not _is_store(node)
    return {owner} if owner and not reads_own else set()


def _recast(inference: Inference, holder: ast.expr) -> set[str]:
    """The class from the last `layer.__class__ = trt.IConvolutionLayer` on the way to a use."""
    tree, flow = inference.tree, inference.flow
    stores = flow.stores_to(holder, "__class__")
    blocks = {id(tree.block(child)) for child, _ in tree.ancestors(holder)} if stores else set()
    earlier = [
        store
        for store in stores
        if start(store) < start(holder) and id(tree.block(tree.statement(store))) in blocks
    ]
    given = flow.assigned(max(earlier, key=start)) if earlier else None
    package, _, name = inference.path(given).partition(".") if given else ("", "", "")
    return {name} if package == "tensorrt" else set()


def _in_module(path: str, name: str) -> catalog.Change | None:
    owner = path.partition(".")[2]
    renamed = catalog.find(catalog.MODULE, owner)
    if renamed and renamed.renamed_to:
        owner = renamed.renamed_to
    change = catalog.find(owner, name)
    if renamed and not renamed.renamed_to:
        # The owner is reported where it is named, so only worse news is worth adding.
        return change if change and change.fidelity is catalog.Fidelity.IMPOSSIBLE else None
    return change if change and change.kind is catalog.Kind.REMOVED else None


def _applies(change: catalog.Change, node: ast.AST) -> bool:
    return _is_store(node) if change.kind is catalog.Kind.READ_ONLY else True


def _is_store(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return last_name(node.func) == "setattr"
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _of_imports(inference: Inference) -> Iterator[Use]:
    tree = inference.tree
    for alias in imports.aliases_under(tree, "tensorrt"):
        names = imports.imported_path(tree, alias).split(".")[1:3]
        change = catalog.find(*names) if len(names) == 2 else None
        change = change or (catalog.find(catalog.MODULE, names[0]) if names else None)
        if change:
            yield Use(alias, change)
    for node in tree.all(ast.Name) if inference.has_all_of_tensorrt else ():
        change = catalog.find(catalog.MODULE, node.id)
        if (
            change
            and not tree.home(node.id, node)
            and inference.path(node) == f"tensorrt.{node.id}"
        ):
            yield Use(node, change)


def _of_overrides(inference: Inference) -> Iterator[Use]:
    for subclass in inference.tree.all(ast.ClassDef):
        for base in subclass.bases:
            package, _, owner = inference.path(base).partition(".")
            methods = [node for node in subclass.body if isinstance(node, FUNCTIONS)]
            for method in methods if package == "tensorrt" else ():
                change = catalog.find(owner, method.name)
                if change and change.renamed_to not in (None, *(m.name for m in methods)):
                    yield Use(method, change)
