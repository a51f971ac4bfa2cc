"""All that is true of one runtime."""
