"""Searches for settings: trials on validation goals, then the winner on fresh seeds."""
