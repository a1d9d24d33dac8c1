"""The error for a mistake in how kerneldiff is used. Every layer raises it, so it lies in the lowest."""


class UsageError(Exception):
    """kerneldiff could not test. The message names the cause."""
