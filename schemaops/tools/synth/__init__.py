"""Generate rows that satisfy a schema, and fuzz a function with them."""
