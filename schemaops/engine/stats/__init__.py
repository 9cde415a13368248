"""States that merge, and statistical tests."""
