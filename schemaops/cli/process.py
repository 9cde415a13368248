"""Process-wide settings for the CLI. The Python API never changes these."""

import gc
import io
import os
import sys
from contextlib import ExitStack

_undo = ExitStack()


class _HidePandasFromArrow:
    """An import hook that stops Arrow from importing pandas, which is slower than a check.

    Any other library that imports it, or asks whether it is there, still finds it.
    """

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            frame = sys._getframe(1)
            while frame.f_back and "importlib._bootstrap" in frame.f_code.co_filename:
                frame = frame.f_back
            # Arrow's compiled code has no frames, so the importer seems to be whoever called it.
            importer = frame.f_globals.get("__name__", "")
            # A plugin's `to_pandas()` comes through `pandas_compat`.
            if importer.startswith(("pyarrow.", "schemaops.")) and "pandas_compat" not in importer:
                raise ModuleNotFoundError("pandas is not used here", name=name)


def prepare_process() -> None:
    # Python leaves it None when the caller closed it.
    sys.stdout = sys.stdout or io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # The same bytes in every locale and on every system.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    finder = _HidePandasFromArrow()
    sys.meta_path.insert(0, finder)
    _undo.callback(sys.meta_path.remove, finder)
    # Collect garbage less often: imports create many objects and no garbage.
    _undo.callback(gc.set_threshold, *gc.get_threshold())
    gc.set_threshold(200_000)
    # OpenBLAS starts threads that spin on the cores that the scan needs, and Arrow's own
    # allocator holds on to a quarter more memory than the system's, for no gain in speed.
    for name, value in (("OPENBLAS_NUM_THREADS", "1"), ("ARROW_DEFAULT_MEMORY_POOL", "system")):
        if name not in os.environ:
            os.environ[name] = value
            _undo.callback(os.environ.pop, name)


def allow_pandas() -> None:
    """Undo `prepare_process`'s import, GC and environment changes, for user code or Spark."""
    _undo.close()
