"""The phantom tests that `commission` runs: the cases, their tolerances, one trial, and the report."""
