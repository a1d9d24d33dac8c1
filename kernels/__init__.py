"""Bundled kernels, written as production kernels are. They use only kerneldiff's public API."""
