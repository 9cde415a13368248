"""The rules for SQL: in `.sql` files, in notebook cells, and in the strings of Python."""
