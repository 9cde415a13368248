"""Run the command line as `python -m schemaops`."""

from schemaops.cli import main

main()
