"""The plain data that every layer shares: trials, outcomes, findings and the cases that they cover."""
