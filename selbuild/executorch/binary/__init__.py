"""What a linked ExecuTorch holds, and what each part costs."""
