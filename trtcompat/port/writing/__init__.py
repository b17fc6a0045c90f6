"""Changing a module's text while every other byte stays as it was."""
