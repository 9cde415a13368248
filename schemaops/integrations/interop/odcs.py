"""Names from the Open Data Contract Standard that its import and export share."""

# The custom property that holds what the standard cannot express.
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
