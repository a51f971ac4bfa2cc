"""What a runtime offers: operators, kernel libraries and sources."""
