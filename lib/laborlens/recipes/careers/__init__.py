"""The stages of the careers and sweep jobs."""
