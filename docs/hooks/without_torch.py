"""The API reference imports each module, and a build of the manual has no torch."""

import sys
from unittest.mock import MagicMock

torch = sys.modules["torch"] = MagicMock()
torch.nn.Module = object
