"""Runs one case on a device and judges it. Only worker processes load a driver."""
