"""Comparing two versions of a schema."""
