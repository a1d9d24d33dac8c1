"""Findings and coverage as text, JSON, HTML and JUnit XML."""
