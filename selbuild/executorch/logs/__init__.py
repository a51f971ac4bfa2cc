"""What ExecuTorch logs, and why."""
