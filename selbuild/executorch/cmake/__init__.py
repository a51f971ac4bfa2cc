"""A whole CMake build: what it holds, and the edits that can be made to it."""
