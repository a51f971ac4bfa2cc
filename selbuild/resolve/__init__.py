"""What a selection implies beyond what its inputs name."""
