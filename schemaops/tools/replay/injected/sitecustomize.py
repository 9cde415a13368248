"""Loaded by each Python that `replay` starts: it moves the clock and orders directory listings.

This runs in the user's interpreter, which may be older than ours and may lack schemaops.
"""

from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _Builtin:
    """Replace a module's function with a callable that, like a built-in, never binds `self`."""

    def __init__(self, module: Any, name: str, function: Callable[..., Any]) -> None:
        self.__name__ = self.__qualname__ = name
        self.__module__, self._function = module.__name__, function
        setattr(module, name, self)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._function(*arguments, **keywords)

    def __reduce__(self) -> str:
        return self.__name__


class _Entries:
    """What `os.scandir` returns: an iterator that is also a context manager."""

    def __init__(self, entries: list[os.DirEntry[Any]]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> _Entries:
        return self

    def __next__(self) -> os.DirEntry[Any]:
        return next(self._entries)

    def __enter__(self) -> _Entries:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter([])


def _order_listings(reverse: bool) -> None:
    listdir, scandir = os.listdir, os.scandir

    def scan(path: Any = None) -> _Entries:
        with scandir(path) as entries:
            return _Entries(sorted(entries, key=lambda entry: entry.name, reverse=reverse))

    def names(path: Any = None) -> list[Any]:
        return sorted(listdir(path), reverse=reverse)

    for real, ordered in ((listdir, names), (scandir, scan)):
        replacement = _Builtin(os, real.__name__, ordered)
        if real in os.supports_fd:
            os.supports_fd.add(replacement)


def _steady_clock() -> Callable[[], int]:
    """Return a fake clock that reads the same in every run, but advances so that waits end."""
    now, sleep = 1_900_000_000 * 10**9, time.sleep

    def read() -> int:
        nonlocal now
        now += 10**6
        return now

    def wait(seconds: float) -> None:
        nonlocal now
        sleep(seconds)
        now += int(seconds * 1e9)

    _Builtin(time, "sleep", wait)
    return read


def _set_clock(nanoseconds: Callable[[], int]) -> None:
    import ctypes
    import datetime
    import gc

    def seconds() -> float:
        return nanoseconds() / 1e9

    def defaulting(real: Callable[[float], Any]) -> Callable[..., Any]:
        return lambda moment=None: real(seconds() if moment is None else moment)

    strftime, asctime = time.strftime, time.asctime
    _Builtin(time, "time", seconds)
    _Builtin(time, "time_ns", nanoseconds)
    for name in ("localtime", "gmtime", "ctime"):
        _Builtin(time, name, defaulting(getattr(time, name)))
    _Builtin(time, "strftime", lambda form, at=None: strftime(form, at or time.localtime()))
    _Builtin(time, "asctime", lambda at=None: asctime(at or time.localtime()))

    def now(cls: Any, tz: Any = None) -> Any:
        return cls.fromtimestamp(seconds(), tz)

    def utcnow(cls: Any) -> Any:
        return now(cls, datetime.timezone.utc).replace(tzinfo=None)  # noqa: UP017

    def today(cls: Any) -> Any:
        return cls.fromtimestamp(seconds())

    # The types themselves are changed: a subclass would alter pickles and upset pandas.
    methods: list[tuple[type, Callable[..., Any]]] = [
        (datetime.datetime, now),
        (datetime.datetime, utcnow),
        (datetime.date, today),
    ]
    for kind, method in methods:
        # A built-in type's `__dict__` is a read-only view, and this is the dict behind it.
        gc.get_referents(kind.__dict__)[0][method.__name__] = classmethod(method)
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))


def _run_shadowed() -> None:
    """Run the `sitecustomize` that this one hides."""
    here = os.path.dirname(__file__)
    others = [folder for folder in sys.path if os.path.abspath(folder) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def _start() -> None:
    # This tells `replay` that its conditions reached a Python process.
    with contextlib.suppress(KeyError, OSError):
        os.mkdir(os.environ["SCHEMAOPS_REPLAY_MARK"])
    _order_listings(os.environ.get("SCHEMAOPS_REPLAY_LISTING") == "reversed")
    # "steady", or the seconds to add to the real time.
    clock, real_time = os.environ.get("SCHEMAOPS_REPLAY_CLOCK", "0"), time.time_ns
    if clock == "steady":
        _set_clock(_steady_clock())
    elif clock != "0":
        _set_clock(lambda: real_time() + int(clock) * 10**9)
    _run_shadowed()


if __name__ == "sitecustomize":
    _start()
