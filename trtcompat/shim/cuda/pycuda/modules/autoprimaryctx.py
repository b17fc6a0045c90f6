"""Importing this makes the default device's primary context current."""

from . import driver, tools

driver.init()
context = tools.make_default_context(tools._push_primary_context)
device = context.get_device()
