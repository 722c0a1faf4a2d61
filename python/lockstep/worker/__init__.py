"""The worker for every compiler that is driven from Python."""
