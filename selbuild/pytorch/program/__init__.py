"""PyTorch Mobile models."""
