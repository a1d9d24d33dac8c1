"""The processes that hold a driver, seen from both ends."""
