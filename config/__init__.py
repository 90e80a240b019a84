"""Typed settings, their file and their checks."""
