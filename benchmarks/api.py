"""The Python API beside its peers, on valid frames in memory. Usage: [--cpu] [KIND ...]

The schema is loaded and one call is made before the clock starts. `--cpu` reports processor time.
"""

import json
import sys
from pathlib import Path

from harness import (
    HERE,
    heading,
    make_table,
    once,
    peer_python,
    row,
    scratch_repository,
    write_schema,
)
from orders import COLUMNS

SIZES = (1, 100, 10_000, 1_000_000)
# For each kind of frame, the peers that take it and the environment of each.
RIVALS = {
    "pyarrow": {"pandera": "fast"},
    "pandas": {"pandera": "fast"},
    "pandas-arrow": {"pandera": "fast"},
    "pandas-object": {"pandera": "fast"},
    "pandas-category": {"pandera": "fast"},
    "polars": {"pandera": "pandera_polars", "dataframely": "fast"},
}


def milliseconds(folder: Path, python: str | Path, tool: str, kind: str, cpu: bool) -> list[float]:
    """Return the time of one call at each size."""
    command = [python, HERE / "peers" / "frames.py", tool, kind, "orders.parquet", *map(str, SIZES)]
    return [1000 * seconds[cpu] for seconds in json.loads(once(folder, command).output)]


def main(kinds: list[str], cpu: bool) -> None:
    columns = "Frame", "Rows", "schemaops", "pandera", "dataframely", "Against the faster"
    heading("The Python API, one call", *columns)
    with scratch_repository() as folder:
        make_table(folder / "orders.parquet", max(SIZES))
        write_schema(folder, "orders", columns=COLUMNS)
        for kind in kinds:
            ours = milliseconds(folder, sys.executable, "schemaops", kind, cpu)
            peers = [
                milliseconds(folder, peer_python(environment), peer, kind, cpu)
                for peer, environment in RIVALS[kind].items()
            ]
            for rows, own, *theirs in zip(SIZES, ours, *peers, strict=True):
                cells = [*(f"{time:,.1f} ms" for time in (own, *theirs)), ""][:3]
                row(kind, f"{rows:,}", *cells, f"{min(theirs) / own:.1f}x")


if __name__ == "__main__":
    named = [word for word in sys.argv[1:] if word != "--cpu"]
    main(named or list(RIVALS), "--cpu" in sys.argv)
