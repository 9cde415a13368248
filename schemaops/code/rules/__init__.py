"""The rules for Python: each watches the calls and values that the flow shows it."""
