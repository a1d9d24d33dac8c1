"""Long runs: sharing time between targets and workers, and keeping what they find."""
