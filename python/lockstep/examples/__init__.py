"""Programs that the installed PyTorch supplies, for a campaign to start from."""
