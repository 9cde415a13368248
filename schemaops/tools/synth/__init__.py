"""Draw rows from a schema, and drive training code with them."""
