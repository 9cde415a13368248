"""Track a run's progress, for the progress bar to poll."""

from threading import Lock


class Progress:
    def __init__(self) -> None:
        self.label, self.done, self.total, self.rows = "", 0, 0, 0
        self._lock = Lock()

    def start(self, label: str, done: int = 0, total: int = 1) -> None:
        """Begin one of `total` steps, after `done` others."""
        self.label, self.done, self.total, self.rows = label, done, total, 0

    def read(self, rows: int) -> None:
        with self._lock:
            self.rows += rows


PROGRESS = Progress()
