"""Mergeable summary statistics, model metrics and statistical tests."""
