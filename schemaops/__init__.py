"""Schemas of ML data as code."""

__version__ = "0.1.0"
