"""The kerneldiff command."""
