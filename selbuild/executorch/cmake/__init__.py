"""A whole CMake build: what it holds, and the edits that fit it to a selection."""
