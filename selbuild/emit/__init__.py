"""The text of every generated file, and the one writer that puts it on disk."""
