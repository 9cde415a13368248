"""One module for each command. A command returns its exit code."""
