"""What each release of ExecuTorch offers and refuses."""
