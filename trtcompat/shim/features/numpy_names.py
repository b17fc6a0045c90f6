"""The names that NumPy removed while TensorRT's scripts stood still. Only old code sees them."""

from __future__ import annotations

import builtins

import numpy as np
from numpy.typing import DTypeLike

from trtcompat.catalog import numpy_aliases
from trtcompat.shim.core import Shim


class _ItemSizes:
    def __getitem__(self, dtype: DTypeLike) -> int:
        return np.dtype(dtype).itemsize


def applies(shim: Shim) -> bool:
    return shim.oldest < shim.installed


def apply(shim: Shim) -> None:
    find = vars(np)["__getattr__"]
    removed = {
        "nbytes": _ItemSizes(),
        **{name: getattr(builtins, name) for name in numpy_aliases.BUILTINS},
        **{old: getattr(np, new) for old, new in numpy_aliases.RENAMED.items()},
    }

    def __getattr__(name: str) -> object:
        if name in removed and shim.state.scope.caller_era() is not None:
            return removed[name]
        return find(name)

    shim.patcher.set_item(vars(np), "__getattr__", __getattr__)
