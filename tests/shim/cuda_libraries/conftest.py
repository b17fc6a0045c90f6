import contextlib

import pytest

from tests.shim.running import engines
from tests.support import models


@pytest.fixture(scope="session")
def relu_plan(request, tmp_path_factory):
    """A plan's path. It is built once, since a real builder takes seconds to start."""
    from trtcompat.testing import simulate

    path = tmp_path_factory.mktemp("plans") / "relu.plan"
    with contextlib.nullcontext() if request.config.getoption("gpu") else simulate("11.4"):
        path.write_bytes(engines.ready_made(models.relu((1, 3))))
    return path
