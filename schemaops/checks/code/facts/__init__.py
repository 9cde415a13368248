"""Tables of what each library's functions do. To support a library, add rows to them."""
