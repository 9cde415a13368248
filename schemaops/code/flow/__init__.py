"""Follows a Python file in the order it would run, without running it."""
