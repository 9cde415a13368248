"""Other tools: pre-commit, GitHub, pytest, Spark, and their schemas."""
