"""Implicit batch, as an axis 0 that the script does not see."""
