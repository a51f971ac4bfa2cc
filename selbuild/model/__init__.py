"""Frozen values and their queries. No I/O and no C++."""
