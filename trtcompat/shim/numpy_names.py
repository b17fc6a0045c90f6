"""The names that NumPy removed while TensorRT's scripts stood still. Only old code sees them."""

from __future__ import annotations

import builtins

import numpy as np
from numpy.typing import DTypeLike

from trtcompat.catalog import numpy_aliases
from trtcompat.shim.patching import Patcher
from trtcompat.shim.scope import Scope


class _ItemSizes:
    def __getitem__(self, dtype: DTypeLike) -> int:
        return np.dtype(dtype).itemsize


def install(patcher: Patcher, scope: Scope) -> None:
    """At once, since a script may use them before it imports TensorRT, or never import it."""
    find = vars(np)["__getattr__"]
    removed = {
        "nbytes": _ItemSizes(),
        **{name: getattr(builtins, name) for name in numpy_aliases.BUILTINS},
        **{old: getattr(np, new) for old, new in numpy_aliases.RENAMED.items()},
    }

    def __getattr__(name: str) -> object:
        if name in removed and scope.caller_era() is not None:
            return removed[name]
        return find(name)

    patcher.set_item(vars(np), "__getattr__", __getattr__)
