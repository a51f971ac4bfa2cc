"""What a runtime holds, as a lock, a binary or some kernel libraries show it."""
