"""Importing this makes a context current on the default device."""

from . import _private_context, driver, tools

driver.init()
context = tools.make_default_context(None if _private_context else tools._push_primary_context)
device = context.get_device()
