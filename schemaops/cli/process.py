"""Settings for a process that runs schemaops alone. Library code never touches these."""

import atexit
import gc
import io
import os
import sys
from collections import defaultdict
from contextlib import ExitStack, suppress
from types import ModuleType
from typing import NoReturn

_undo = ExitStack()
_alone = True
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class _ImportWatch:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            # Arrow imports it whenever it is installed, which takes longer than a whole check.
            raise ModuleNotFoundError("pandas is not used here", name=name)
        if name == "numpy":
            _skip_module("numpy._core._add_newdocs")
            _skip_module("numpy._core._add_newdocs_scalars")
        if name == "pyarrow":
            _skip_module(
                "pyarrow.vendored.docscrape", NumpyDocString=lambda *_, **__: defaultdict(list)
            )
            _keep_freed_memory()


def _skip_module(name: str, **contents: object) -> None:
    """Stand in for a module that only builds help text, which takes a tenth of a small run."""
    module = ModuleType(name)
    vars(module).update(contents)
    sys.modules.setdefault(name, module)


def _keep_freed_memory() -> None:
    """Otherwise glibc gives each block's memory back, and the next pays to fault it in again."""
    with suppress(ImportError, OSError, AttributeError, TypeError):
        import ctypes

        tune = ctypes.CDLL(None).mallopt
        tune(_M_TRIM_THRESHOLD, 64 * 2**20)
        tune(_M_MMAP_THRESHOLD, 16 * 2**20)


def prepare_process() -> None:
    # Python leaves it None when the caller closed it.
    sys.stdout = sys.stdout or io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # The same bytes in every locale and on every system.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    finder = _ImportWatch()
    sys.meta_path.insert(0, finder)
    _undo.callback(sys.meta_path.remove, finder)
    # Imports make many objects and no garbage.
    _undo.callback(gc.set_threshold, *gc.get_threshold())
    gc.set_threshold(200_000)
    # OpenBLAS starts threads that spin on the cores that the scan needs, and Arrow's own
    # allocator holds on to a quarter more memory than the system's, for no gain in speed.
    for name, value in (("OPENBLAS_NUM_THREADS", "1"), ("ARROW_DEFAULT_MEMORY_POOL", "system")):
        if name not in os.environ:
            os.environ[name] = value
            _undo.callback(os.environ.pop, name)


def allow_pandas() -> None:
    """Make this an ordinary process again, before running the user's code or Spark."""
    global _alone
    _alone = False
    _undo.close()


def leave(code: int) -> NoReturn:
    """Exit without taking numpy and Arrow apart, which costs a tenth of a small run."""
    if not _alone:
        sys.exit(code)
    atexit._run_exitfuncs()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
