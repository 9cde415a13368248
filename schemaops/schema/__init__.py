"""The model of a schema file, and its loader. Nothing here imports Arrow."""
