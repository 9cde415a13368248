"""What libraries do, as tables. Adding a library is adding rows."""
