"""trtcompat's stand-in for pycuda. These files are imported under that name, hence the dots."""

from typing import Any

VERSION = (2024, 1)
VERSION_STATUS = ""
VERSION_TEXT = "2024.1"

# Set by make_pycuda.
_cuda: Any = None
_private_context = False
