"""A pydantic model of one serving request, as source code and at run time."""
