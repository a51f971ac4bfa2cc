"""The usual suffixes of inputs. A file that is named is read by its content alone."""

MODEL_SUFFIXES = (".pte", ".bpte", ".ptl")
TEXT_SUFFIXES = (".yaml", ".yml", ".json", ".txt", ".list", ".trace", ".log")
C_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".c", ".cc", ".cpp", ".cxx", ".inc", ".inl", ".ino")
