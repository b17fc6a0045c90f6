"""Giving the installed TensorRT the API that a script was written for."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Iterable, Sequence, Union

if TYPE_CHECKING:
    _Order = Union[Sequence[str], os.PathLike[str]]

__all__ = ["install", "uninstall"]


def install(
    written_for: int | str | None = None,
    *,
    packages: Iterable[str] = (),
    binding_order: _Order | Sequence[_Order] = (),
) -> None:
    """Make TensorRT, pycuda and cuda-python look as the calling code expects them to.

    It works before or after `import tensorrt`, and calling it again does no harm. Child processes
    inherit it.

    Args:
        written_for: The TensorRT that the code believes in, such as 8 or "8.2". The default is 8.
            It covers the calling module and the project around it.
        packages: The import names of installed packages to cover as well.
        binding_order: Tensor names in the order in which the code lists their bindings, or one
            such list for each engine. Tensors that are not named keep their place. The path of the
            ONNX model that a plan was built from may stand for a list.
    """
    # Imported here, since the simulator imports the pycuda stand-in and needs none of this.
    from trtcompat import startup
    from trtcompat.shim import installation, scope
    from trtcompat.shim.launch import covering

    startup.take_steps()  # first, so that this call wins over what the process inherited
    caller = scope.Code.of(sys._getframe(1))
    request = installation.Request.parse(caller, written_for, packages, binding_order)
    covering.install_here_and_in_children(request)


def uninstall() -> None:
    """Undo every `install`. Objects made in the meantime stay valid, without the old API."""
    from trtcompat.shim import installation

    installation.uninstall()
