"""`pycuda.compiler`, which many scripts import and few use."""

from __future__ import annotations

from trtcompat.extras import install_command


class SourceModule:
    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError(
            "trtcompat's stand-in for pycuda cannot compile kernels. They need a GPU and the real "
            f"pycuda: {install_command('pycuda')}"
        )
