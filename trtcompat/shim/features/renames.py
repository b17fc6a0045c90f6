"""The names that the catalog alone says enough about: plain renames, and impossible names.

This runs last, and takes only what the other features left missing.
"""

from __future__ import annotations

from typing import NoReturn

from trtcompat import catalog
from trtcompat.errors import TrtCompatError
from trtcompat.shim import report
from trtcompat.shim.core import Shim


class RemovedError(TrtCompatError, NotImplementedError):
    """The code used something that nothing in the installed TensorRT can stand in for."""


def applies(shim: Shim) -> bool:
    return True


def apply(shim: Shim) -> None:
    # The newest first, since a name may have been renamed twice.
    for change in reversed(catalog.CHANGES):
        if change.kind is not catalog.Kind.REMOVED:
            continue
        if shim.installed < shim.newest and change.renamed_to is not None:
            _add_alias(shim, change.owner, change.renamed_to, change.name)
        if not shim.wants(change.owner, change.name):
            continue
        if change.fidelity is catalog.Fidelity.IMPOSSIBLE:
            _restore_impossible(shim, change)
        elif change.renamed_to is not None:
            _add_alias(shim, change.owner, change.name, change.renamed_to)
        if report.is_recording():
            shim.watch(change.owner, change.name)


def _add_alias(shim: Shim, owner: str, alias: str, name: str) -> None:
    if not shim.lacks(owner, alias) or shim.lacks(owner, name):
        return
    if owner == catalog.MODULE:
        shim.override(owner, alias, getattr(shim.patched, name), report_uses=True)
    elif _is_enum(shim, owner):
        shim.add_member(owner, alias, int(getattr(shim.patched, owner).__members__[name]))
    else:
        shim.override(owner, alias, _Forward(name), report_uses=True)


class _Forward:
    """Another name for a method or a property, which follows later patches of it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, cls: type | None = None) -> object:
        return getattr(cls if instance is None else instance, self._name)

    def __set__(self, instance: object, value: object) -> None:
        setattr(instance, self._name, value)


def _restore_impossible(shim: Shim, change: catalog.Change) -> None:
    if change.owner == catalog.MODULE:
        shim.restore(change.owner, change.name, impossible(change))
    elif _is_enum(shim, change.owner):
        shim.restore_member(change.owner, change.name)
    else:
        shim.restore(change.owner, change.name, _Refusal(change))


def _is_enum(shim: Shim, owner: str) -> bool:
    return shim.library.has(f"{owner}.__members__")


def refuse(change: catalog.Change) -> NoReturn:
    raise RemovedError(change.message)


class _Refusal:
    """A method or a property that may be looked for, and raises when it is called or assigned."""

    def __init__(self, change: catalog.Change) -> None:
        self._change = change

    def __get__(self, instance: object, cls: type | None = None) -> object:
        is_unset_property = self._change.name.endswith(("_selector", "_formula"))
        return None if is_unset_property and instance is not None else impossible(self._change)

    def __set__(self, instance: object, value: object) -> None:
        if value is not None:
            refuse(self._change)


class _Impossible(type):
    _change: catalog.Change

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        refuse(cls._change)

    def __iter__(cls) -> NoReturn:
        refuse(cls._change)

    def __bool__(cls) -> bool:
        # `if tensor.dynamic_range:` must find it unset.
        return False

    def __getattr__(cls, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return impossible(cls._change)


def impossible(change: catalog.Change) -> type:
    """A class that can be imported, subclassed and asked for members, and raises when called."""
    namespace = {"_change": change, "__doc__": change.message, "__module__": "tensorrt"}
    return _Impossible(change.name, (), namespace)
