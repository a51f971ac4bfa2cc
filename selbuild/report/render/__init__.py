"""One renderer for each format. Each has `render(document)`."""
