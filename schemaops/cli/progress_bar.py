"""A progress bar that appears only on a terminal, and only once the work has taken a while."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from schemaops.core.progress import PROGRESS
from schemaops.core.text import printable

PATIENCE_SECONDS = 1.0


@contextmanager
def progress_bar() -> Iterator[None]:
    # pre-commit buffers a hook's output, and would then print every frame of the bar.
    if not sys.stderr.isatty() or os.environ.get("PRE_COMMIT"):
        yield
        return
    finished = Event()
    thread = Thread(target=_draw, args=[finished], daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _draw(finished: Event) -> None:
    if finished.wait(PATIENCE_SECONDS):
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[rows]}", style="dim"),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("", total=None, rows="")
        while not finished.wait(0.1):
            # A single step has no known length, so its bar is indeterminate.
            bar.tasks[0].total = PROGRESS.total if PROGRESS.total > 1 else None
            rows = f"{PROGRESS.rows:,} rows read" if PROGRESS.rows else ""
            label = printable(f"Checking {PROGRESS.label}")
            bar.update(task, description=label, completed=PROGRESS.done, rows=rows, refresh=True)
