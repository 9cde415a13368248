"""Turn files into blocks of typed Arrow columns."""
