"""Turns the numbers in a build's defines into run-time values, so that many cases share the build."""
