"""Kernel libraries, their sources and their registry."""
