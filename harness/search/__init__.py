"""Chooses the next cases for a target, and counts what they covered."""
