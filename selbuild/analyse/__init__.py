"""Questions about a selection, answered as values."""
