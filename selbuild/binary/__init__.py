"""Executables, libraries, packages and link maps. Nothing in them is ever loaded or run."""
