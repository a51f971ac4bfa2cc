"""What PyTorch throws, and why."""
