"""A renderer for each format. All of them read a Result and nothing else."""
