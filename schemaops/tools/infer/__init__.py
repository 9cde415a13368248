"""Inferring a schema from data."""
