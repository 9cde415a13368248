"""Analyze source files in parallel, in forked processes."""

import gc
import multiprocessing
import signal
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

from schemaops.findings import Result

_check: Callable[[str], Result]


def in_processes(check: Callable[[str], Result], paths: list[str], count: int) -> list[Result]:
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (check,))
    try:
        with warnings.catch_warnings():
            # Arrow's idle threads make Python warn of forking, but no worker touches Arrow.
            warnings.simplefilter("ignore", DeprecationWarning)
            return list(pool.map(_run, paths, chunksize=8))
    finally:
        pool.shutdown(cancel_futures=True)


def _start(check: Callable[[str], Result]) -> None:
    global _check
    _check = check
    gc.freeze()
    # The parent process handles Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _run(path: str) -> Result:
    return _check(path)
