"""Settings for a process that runs schemaops alone. Library code never touches these."""

import io
import sys


class _NoPandas:
    """Arrow imports pandas whenever it is installed, which takes longer than a whole check."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("pandas is not used here", name=name)


_NO_PANDAS = _NoPandas()


def prepare_process() -> None:
    sys.meta_path.insert(0, _NO_PANDAS)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # The same bytes in every locale and on every system.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def allow_pandas() -> None:
    """For commands that run the user's code or Spark. Call it before Arrow is first used."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not _NO_PANDAS]
