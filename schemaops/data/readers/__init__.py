"""Read data files as blocks of typed Arrow columns."""
