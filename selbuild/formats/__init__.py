"""Text, YAML, flatbuffers, zips, pickles and C++, and the one writer of files."""
