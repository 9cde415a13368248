"""Judging data. Each check is a package whose `tasks(dataset)` yields coroutines."""
