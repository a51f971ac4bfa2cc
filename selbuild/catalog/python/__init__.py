"""Finds custom operators in Python source, by reading it. Nothing here runs any of it."""
