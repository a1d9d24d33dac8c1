"""From a failing case to a finding: confirm, shrink, explain, group and save."""
