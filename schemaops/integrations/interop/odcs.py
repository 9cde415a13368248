"""What import and export both know of the Open Data Contract Standard."""

# The custom property that holds what the standard has no words for.
EXTENSION = "schemaops"
LOGICAL_TYPES = {
    "integer": "integer",
    "number": "number",
    "string": "string",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "list": "array",
    "struct": "object",
}
