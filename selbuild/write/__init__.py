"""Text that both runtimes' files share, and the one writer that puts files on disk."""
