import importlib

import pytest


@pytest.fixture
def cuda(trt):
    """`pycuda.driver`, with the primary context current."""
    driver = importlib.import_module("pycuda.driver")
    driver.init()
    context = driver.Device(0).retain_primary_context()
    context.push()
    yield driver
    context.pop()
