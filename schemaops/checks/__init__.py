"""The checks. Each is a package whose `tasks(dataset)` yields coroutines."""
