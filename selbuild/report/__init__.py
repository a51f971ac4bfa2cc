"""Each value as a `Document`, which `render` writes in any format."""
