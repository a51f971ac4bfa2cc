"""PyTorch Mobile."""
