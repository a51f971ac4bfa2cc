"""The documented functions: each reads what it is given, and asks `analyse` one question."""
