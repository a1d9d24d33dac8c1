"""Declaring targets, and finding them again in another process."""
