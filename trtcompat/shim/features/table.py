"""Every feature of the shim, in the order in which they patch. A later one may wrap an earlier."""

from __future__ import annotations

from trtcompat.shim.core import Feature
from trtcompat.shim.cuda import contexts
from trtcompat.shim.features import callbacks, loggers, module, renames
from trtcompat.shim.features.bindings import feature as bindings
from trtcompat.shim.features.building import feature as building
from trtcompat.shim.features.implicit_batch import feature as implicit_batch
from trtcompat.shim.features.layers import feature as layers
from trtcompat.shim.features.loading import feature as loading
from trtcompat.shim.features.named_tensors import feature as named_tensors
from trtcompat.shim.features.plugins import feature as plugins
from trtcompat.shim.features.tensorrt4 import feature as tensorrt4
from trtcompat.shim.features.weak_typing import feature as weak_typing

#: By the names that the catalog's entries give.
FEATURES: dict[str, Feature] = {
    "module": module,
    "bindings": bindings,
    "loading": loading,
    "callbacks": callbacks,
    "loggers": loggers,
    "building": building,
    "layers": layers,
    "weak_typing": weak_typing,
    "plugins": plugins,
    "implicit_batch": implicit_batch,
    "named_tensors": named_tensors,
    "tensorrt4": tensorrt4,
    "contexts": contexts,
    "renames": renames,
}
