"""Reading data files into typed Arrow blocks, and writing them."""
