"""From command-line arguments to selections and builds, for either runtime."""
